package cuda

import (
	"slices"
	"sync"

	"github.com/gocudacore/cuda/internal/core/race"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/ipc"
	"github.com/gocudacore/cuda/internal/ipc/wire"
)

// lending is what an allocation remembers of its Sends.
type lending struct {
	mu    sync.Mutex
	block *ipc.Block // nil before the first
	views []*lentView
}

// A lentView is a Send that awaits its Reclaim. It does not refer to the Buffer, which may be collected.
type lentView struct {
	ptr   driver.Ptr
	count int
	loan  *ipc.Loan // nil until it is sent

	// from is the stream that sent it, at the point that ready and mark stand for.
	from  *queue
	ready wire.Fence
	mark  race.Mark
}

var errNotLent = invalid("the Buffer is not lent to this Peer; each Reclaim needs a Send before it")

// lendingOf returns nil for memory that cannot be lent.
func lendingOf(a *allocation) *lending {
	switch m := a.source.(type) {
	case *pooled:
		if m.pool.shared != nil {
			return &m.lending
		}
	case *emptyShareable:
		return &m.lending
	}
	return nil
}

// emptyShareable stands for a shareable pool's buffer of no bytes.
type emptyShareable struct{ lending }

func (m *emptyShareable) free(a *allocation) error {
	m.endLending()
	return a.retire()
}

func (w *work) lend(session *ipc.Session, b *Buffer, note []byte) error {
	if err := w.use(b, false); err != nil {
		return err
	}
	a := b.memory
	l := lendingOf(a)
	if _, borrowed := a.source.(*borrowedMemory); borrowed {
		return invalid("the Buffer is borrowed, and only its owner can lend it; copy it to a shareable pool of this process")
	} else if l == nil {
		return invalid("only memory from a shareable pool can be sent; use NewPool with PoolOptions.Shareable, and AllocFrom")
	}
	if err := w.q.canWaitFor(a.dev); err != nil {
		return err
	}
	message := &wire.Loan{
		Kind: driver.MemoryKind(a.kind), Shape: b.layout.Shape, Strides: b.layout.Strides, Note: note,
		Element: wire.Element{Name: wire.Shorten(b.dtype.String()), Size: b.dtype.Size(), Runs: b.dtype.t.Runs()},
	}
	var block *ipc.Block
	var err error
	if b.count > 0 {
		message.Offset = int(b.ptr - a.ptr)
		if block, err = l.describe(a); err != nil {
			return err
		}
	}
	fences, err := w.fences(session, ourFences)
	if err != nil {
		return err
	}
	if err := w.prepare(); err != nil {
		return err
	}
	if message.Ready, err = fences.signal(session, w.q); err != nil {
		return err
	}
	view := l.add(a, b)
	a.uses.Retain()
	loan, err := session.Lend(block, message, a.release, func() { l.remove(a, func(v *lentView) bool { return v == view }) })
	if err != nil {
		l.remove(a, func(v *lentView) bool { return v == view })
		a.release()
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	view.loan, view.from, view.ready, view.mark = loan, w.q, message.Ready, w.q.mark()
	return nil
}

func (l *lending) describe(a *allocation) (*ipc.Block, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.block == nil {
		p := a.source.(*pooled).pool
		descriptor, err := p.pool.Describe(a.ptr)
		if err != nil {
			return nil, err
		}
		l.block = p.shared.NewBlock(descriptor, a.bytes)
	}
	return l.block, nil
}

func (l *lending) add(a *allocation, b *Buffer) *lentView {
	l.mu.Lock()
	defer l.mu.Unlock()
	view := &lentView{ptr: b.ptr, count: b.count}
	l.views = append(l.views, view)
	a.loans.Add(1)
	a.special.Store(true)
	return view
}

func (l *lending) remove(a *allocation, is func(*lentView) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.IndexFunc(l.views, is); i >= 0 {
		l.views = slices.Delete(l.views, i, i+1)
		a.loans.Add(-1)
	}
}

// endLending is for memory that is being freed, whose loans are all returned. It returns what peers may have mapped.
func (l *lending) endLending() *ipc.Block {
	l.mu.Lock()
	views := l.views
	l.views = nil
	l.mu.Unlock()
	for _, v := range views {
		v.loan.Abandon()
	}
	return l.block
}

// loansTo returns the loans of this very view if there are any, and otherwise those of other views of its memory.
func (b *Buffer) loansTo(session *ipc.Session) ([]*ipc.Loan, error) {
	if err := b.check(); err != nil {
		return nil, err
	}
	l := lendingOf(b.memory)
	if l == nil {
		return nil, errNotLent
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	var same, others []*ipc.Loan
	for _, v := range l.views {
		switch {
		case v.loan == nil || v.loan.Session() != session:
		case v.ptr == b.ptr && v.count == b.count:
			same = append(same, v.loan)
		default:
			others = append(others, v.loan)
		}
	}
	if same == nil {
		return others, nil
	}
	return same, nil
}

func (w *work) reclaim(b *Buffer, loan *ipc.Loan) error {
	if err := w.use(b, false); err != nil {
		return err
	}
	if err := w.q.canWaitFor(b.life.dev); err != nil {
		return err
	}
	l := lendingOf(b.memory)
	is := func(v *lentView) bool { return v.loan == loan }
	followSender, err := w.afterSender(l.find(is))
	if err != nil {
		return err
	}
	if _, err := w.awaitPeer(loan.Session(), loan.Done, nil); err != nil {
		return err
	}
	if err := followSender(); err != nil {
		return err
	}
	l.remove(b.memory, is)
	return nil
}

// afterSender returns what orders the prepared work after a Send on another stream. The borrower's fence is not
// enough: it may have declined the loan, or die.
func (w *work) afterSender(v *lentView) (func() error, error) {
	if v != nil && v.from != w.q {
		w.q.follows(v.from.dev, v.mark)
	}
	if v == nil || v.from == w.q || v.ready.Slot == 0 {
		return func() error { return nil }, nil
	}
	ours, err := w.fences(v.loan.Session(), ourFences)
	if ours == nil {
		return func() error { return v.from.precede(w.q.stream) }, err
	}
	return func() error { return ours.fences.Await(w.q.stream, int(v.ready.Slot), v.ready.Value) }, err
}

// find returns nil if no view is such.
func (l *lending) find(is func(*lentView) bool) *lentView {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.IndexFunc(l.views, is); i >= 0 {
		return l.views[i]
	}
	return nil
}
