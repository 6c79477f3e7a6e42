//go:build linux && cgo

package gpu

import (
	"cmp"
	"log/slog"
	"os"
	"sync"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/gpu/cstdout"
)

// A console passes on what kernels print. The driver writes that to C's stdout and does not say which kernel
// it is from, so it belongs to the Output of the printing kernel that was launched last.
type console struct {
	mu    sync.Mutex
	owner *driver.Output
	// modules counts the loaded modules that can print. C's stdout is diverted only while there are some.
	modules int
	// diverting is set once Divert was tried.
	diverting bool
	pending   []printed

	// writing is held through deliver, so that text stays in order and no waiter returns before its text is written.
	writing sync.Mutex
}

type printed struct {
	to   *driver.Output
	text []byte
}

var printing console

func (c *console) open() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.modules++
}

// close follows a wait that has made the driver write all of a module's output.
func (c *console) close() {
	c.deliver()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.modules--; c.modules == 0 {
		cstdout.Restore()
		c.diverting = false
		c.owner = nil
	}
}

// take makes o the owner, before a launch.
func (c *console) take(o *driver.Output) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.owner != o {
		c.collect()
		c.owner = o
	}
	// C's stdout is left alone if it leads where the text should go.
	if !c.diverting && (o.Writer != nil || os.Stdout == nil || os.Stdout.Name() != "/dev/stdout") {
		c.diverting = true
		if lib, _ := loaded(); !cstdout.Divert(lib.address) {
			go cmp.Or(o.Logger, slog.Default()).Warn("cuda: kernels print to the process's standard output, as C's stdout cannot be diverted")
		}
	}
}

func (c *console) logger() *slog.Logger {
	c.mu.Lock()
	defer c.mu.Unlock()
	return cmp.Or(cmp.Or(c.owner, &driver.Output{}).Logger, slog.Default())
}

// collect queues what the driver has written so far. The caller holds mu.
func (c *console) collect() {
	if c.owner != nil {
		if text := cstdout.Take(); len(text) > 0 {
			c.pending = append(c.pending, printed{c.owner, text})
		}
	}
}

// deliver writes out all that the driver has handed over.
func (c *console) deliver() {
	cstdout.Flush()
	c.writing.Lock()
	defer c.writing.Unlock()
	c.mu.Lock()
	c.collect()
	pending := c.pending
	c.pending = nil
	c.mu.Unlock()
	for _, p := range pending {
		p.to.Print(p.text)
	}
}
