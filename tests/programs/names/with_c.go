// Beside busy.go, this has the C linker link the program, which puts C code before Go's.
package main

// int one(void) { return 1; }
import "C"

var one = C.one()
