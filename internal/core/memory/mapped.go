package memory

import (
	"slices"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/core"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/ipc"
)

// A mappedBlock is idle memory that was lent, and that peers still have mapped. Mapping takes far longer than the
// rest of a loan, so the next buffer of the same size gets it. It holds the pool.
type mappedBlock struct {
	core.Allocation
	pool   *Pool
	block  *ipc.Block
	reused bool
}

// A pool keeps up to maxMapped blocks, with up to twice the most bytes that it has had in use.
const maxMapped = 64

func (p *Pool) keepMapped(m *mappedBlock) error {
	if err := p.Dev.Register(&m.Resource, "Pool's spare memory", m); err != nil {
		return nil // The Device is closing, and has freed it.
	}
	p.mu.Lock()
	p.mapped = append(p.mapped, m)
	first, bytes := len(p.mapped), 0
	for ; first > max(0, len(p.mapped)-maxMapped) && !p.Uses.Closed(); first-- {
		if bytes += p.mapped[first-1].Bytes; bytes > 2*p.peak {
			break
		}
	}
	surplus := slices.Clone(p.mapped[:first])
	p.mapped = slices.Delete(p.mapped, 0, first)
	p.mu.Unlock()
	return closeAll(surplus)
}

// takeMapped reuses a mapped block of exactly that size. It returns 0 if there is none.
func (p *Pool) takeMapped(bytes int) (driver.Ptr, *ipc.Block, error) {
	p.mu.Lock()
	i := slices.IndexFunc(p.mapped, func(m *mappedBlock) bool { return m.Bytes == bytes && m.Uses.Acquire() })
	if i < 0 {
		p.mu.Unlock()
		return 0, nil, nil
	}
	m := p.mapped[i]
	p.mapped = slices.Delete(p.mapped, i, i+1)
	p.mu.Unlock()
	defer m.Release()
	err := p.account(bytes)
	m.reused = err == nil
	if err = multierr.Append(err, m.Close()); err != nil {
		return 0, nil, err
	}
	p.notePeak()
	return m.Ptr, m.block, nil
}

// HandleClosed implements core.CloseWatcher.
func (p *Pool) HandleClosed() error {
	p.mu.Lock()
	paced := p.paced
	p.paced = 0
	p.mu.Unlock()
	p.Dev.RemovePoolBytes(paced)
	return p.dropMapped()
}

func (p *Pool) dropMapped() error {
	p.mu.Lock()
	mapped := p.mapped
	p.mapped = nil
	p.mu.Unlock()
	return closeAll(mapped)
}

func closeAll(blocks []*mappedBlock) (err error) {
	for _, m := range blocks {
		err = multierr.Append(err, m.Close())
	}
	return err
}

func (m *mappedBlock) ReleaseResource() error {
	if m.reused {
		return m.Retire()
	}
	p := m.pool
	p.unmapping.Add(1)
	m.block.Retire(func() {
		defer p.unmapping.Add(-1)
		p.Dev.NoteFree()
		p.Dev.Report("freeing a Buffer that was lent", p.giveBack(&m.Allocation))
	})
	return nil
}
