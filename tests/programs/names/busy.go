// Arithmetic in a method that a function calls.
package main

type counter struct{ sum int }

//go:noinline
func (c *counter) spin(steps int) {
	for i := 0; i < steps; i++ {
		c.sum += i ^ (c.sum >> 3)
	}
}

func main() {
	var c counter
	c.spin(100000000)
	println(c.sum)
}
