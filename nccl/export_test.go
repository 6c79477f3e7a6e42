package nccl

// Freed is closed once NCCL has finished sending, and has freed c.
func Freed(c *Comm) <-chan struct{} { return c.life.Freed() }
