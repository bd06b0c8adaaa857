package text

import "io"

// To returns a console like this one that prints elsewhere.
func (c *Console) To(out io.Writer) *Console { return &Console{name: c.name, out: out, Quiet: c.Quiet} }

// Name is what the lines begin with.
func (c *Console) Name() string { return c.name }
