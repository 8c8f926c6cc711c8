"""Why one mode took more time than another."""
