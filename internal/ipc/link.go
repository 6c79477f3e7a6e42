package ipc

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/ipc/wire"
)

// A link carries messages and files over a socket. Posting never blocks.
type link struct {
	conn *net.UnixConn
	// failed is told of a write error that the reader would not see.
	failed func(error)

	mu sync.Mutex
	// outbox holds what the socket had no room for. A goroutine drains it while it is not empty.
	outbox []packet
	closed bool
	// drained counts the packets that have left the outbox. progress, if a flush made it, is closed when the next does.
	drained  int
	progress chan struct{}
}

type packet struct {
	data []byte
	file *os.File // owned, or nil
}

// flushTime bounds how long last messages wait for a side that does not read.
const flushTime = 5 * time.Second

// post takes over file.
func (l *link) post(data []byte, file *os.File) {
	p := packet{data, file}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed || len(l.outbox) == 0 && l.write(&p, false) {
		closeFiles(p.file)
		return
	}
	if l.outbox = append(l.outbox, p); len(l.outbox) == 1 {
		go l.drain()
	}
}

// write reports false if the socket is full and wait is not set. Otherwise p was sent, or failed.
func (l *link) write(p *packet, wait bool) (done bool) {
	for len(p.data) > 0 {
		n, err := send(l.conn, p.data, p.file, wait)
		if err != nil {
			if !disconnected(err) {
				go l.failed(err)
			}
			return true
		}
		if n == 0 {
			return false
		}
		closeFiles(p.file)
		p.data, p.file = p.data[n:], nil
	}
	return true
}

func (l *link) drain() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.outbox) > 0 {
		p := l.outbox[0]
		l.mu.Unlock()
		l.write(&p, true)
		closeFiles(p.file)
		l.mu.Lock()
		l.outbox[0], l.outbox = packet{}, l.outbox[1:]
		if l.drained++; l.progress != nil {
			close(l.progress)
			l.progress = nil
		}
	}
	if l.closed {
		_ = l.conn.Close() // Nothing is left to lose.
	}
}

// flush waits for what was posted to leave the outbox. It fails if no packet leaves for as long as timeout.
func (l *link) flush(timeout time.Duration) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for goal := l.drained + len(l.outbox); l.drained < goal; {
		if l.progress == nil {
			l.progress = make(chan struct{})
		}
		progress, before := l.progress, l.drained
		l.mu.Unlock()
		select {
		case <-progress:
		case <-time.After(timeout):
		}
		if l.mu.Lock(); l.drained == before {
			return fmt.Errorf("the other process has read nothing for %v, and %d messages are lost if this one exits: %w",
				timeout, goal-l.drained, os.ErrDeadlineExceeded)
		}
	}
	return nil
}

// close ends the connection, after what was posted if flush is set.
func (l *link) close(flush bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	if len(l.outbox) == 0 || !flush || l.conn.SetWriteDeadline(time.Now().Add(flushTime)) != nil {
		_ = l.conn.Close() // A socket's Close delivers nothing, so its failure loses nothing.
	}
}

// read gives handle each message, and the file that came with it, until an error. The end of the data is io.EOF.
func (l *link) read(handle func(wire.Message, *os.File) error) error {
	const maxWaitingFiles = 2
	var files []*os.File
	defer func() { closeFiles(files...) }()
	// A packet socket drops what does not fit, so the buffer always has room for a whole message.
	buffer, control, filled := make([]byte, 2*wire.MaxBytes), make([]byte, 128), 0
	for {
		n, arrived, err := receive(l.conn, buffer[filled:], control)
		files = append(files, arrived...)
		if disconnected(err) || err == nil && n == 0 {
			return io.EOF
		} else if err != nil {
			return err
		}
		data := buffer[:filled+n]
		for {
			m, size, err := wire.Decode(data)
			if err != nil {
				return err
			} else if m == nil {
				break
			}
			var file *os.File
			if wire.HasFile(m) {
				if len(files) == 0 {
					return errclass.Invalid("a message came without its file descriptor")
				}
				file, files = files[0], files[1:]
			}
			if err := handle(m, file); err != nil {
				return err
			}
			data = data[size:]
		}
		if filled = copy(buffer, data); len(files) > min(filled, maxWaitingFiles) {
			return errclass.Invalid("file descriptors came that no message asked for")
		}
	}
}

func disconnected(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, net.ErrClosed) || brokenPipe(err)
}

// closeFiles is for files that were never written through, whose Close has nothing to report.
func closeFiles(files ...*os.File) {
	for _, f := range files {
		if f != nil {
			_ = f.Close()
		}
	}
}
