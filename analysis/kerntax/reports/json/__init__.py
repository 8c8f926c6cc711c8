"""What `--json` prints, as declared types. Scripts depend on the keys: add one, never rename one.

After a change to these types, or to a dataclass that they use, run scripts/json_schemas.py.
"""
