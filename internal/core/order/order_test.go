package order

import (
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/arrays/strides"
)

const base, size = 4096, 24

func bytesOf(h *History, lo, hi int, mode Mode) Access {
	return Access{History: h, Footprint: Bytes(uintptr(base+lo), hi-lo), Mode: mode}
}

// use runs a Call that needs no other to end, and adds its waits as whole streams.
func use(t *Timeline, op *Op, accesses ...Access) (needs []Point, conflict *Conflict) {
	c := &Call{Timeline: t, Op: op, Accesses: accesses}
	if conflict = c.Begin(); conflict != nil {
		return nil, conflict
	}
	for _, p := range c.Needs {
		t.Wait(p.Timeline.Mark())
	}
	_ = c.End(Enqueued)
	return c.Needs, nil
}

func needs(t *Timeline, accesses ...Access) int {
	points, _ := use(t, nil, accesses...)
	return len(points)
}

func TestAMissingWaitNamesBothSides(t *testing.T) {
	tr, h := new(Tracker), new(History)
	a, b := tr.NewTimeline("a"), tr.NewTimeline("b")
	produce, consume := Op{"produce", "x.go:1"}, Op{"consume", "x.go:2"}
	use(a, &produce, bytesOf(h, 0, 8, Write|Report))
	_, conflict := use(b, &consume, bytesOf(h, 7, 9, Report))
	require.NotNil(t, conflict)
	conflict.number = 0
	assert.Equal(t, &Conflict{Earlier: produce, Later: consume, EarlierWrites: true, EarlierTimeline: "a", LaterTimeline: "b"}, conflict)
	assert.Equal(t, 1, needs(b, bytesOf(h, 7, 9, 0)), "one side does not report")
}

func TestAWithheldWaitIsNoRace(t *testing.T) {
	tr, h := new(Tracker), new(History)
	failed, follower, reader := tr.NewTimeline("failed"), tr.NewTimeline("follower"), tr.NewTimeline("reader")
	var doubt Doubt
	doubt.Add(failed)
	follower.Wait(failed.Mark())
	use(follower, &Op{}, bytesOf(h, 0, 8, Write|Report))
	follower.Mark().HostSaw()
	use(follower, &Op{}, bytesOf(h, 8, 16, Write|Report))

	_, conflict := use(reader, &Op{}, bytesOf(h, 8, 16, Report))
	assert.NotNil(t, conflict, "the host has not waited for this write")
	points, conflict := use(reader, &Op{}, bytesOf(h, 0, 8, Report))
	assert.Nil(t, conflict)
	assert.Len(t, points, 1, "it still waits, to learn of the failure")
}

func TestADoubtKeepsWhatAnEarlierMarkWaitedFor(t *testing.T) {
	tr := new(Tracker)
	failed, other := tr.NewTimeline("failed"), tr.NewTimeline("other")
	var doubt Doubt
	doubt.Add(failed)
	before := other.Mark()
	failed.Wait(before)
	failed.Mark().HostSaw()
	Mark{Point: failed.Mark().Point}.HostSaw()
	require.False(t, before.Seen())
	doubt.End()
	assert.True(t, before.Seen())
}

// The model keeps every operation for ever, with its bytes and all that precede it spelled out as sets.
type (
	opSet   = map[int]bool
	modelOp struct {
		reads, writes map[int]bool
		on            *Timeline
	}
	modelMark struct {
		mark  Mark
		after opSet
	}
	modelStream struct {
		timeline *Timeline
		after    opSet
		recent   Recent
	}
	modelArray struct {
		Access
		bytes []int
	}
)

func (o *modelOp) clashes(other *modelOp) bool {
	for b := range o.writes {
		if other.writes[b] || other.reads[b] {
			return true
		}
	}
	for b := range o.reads {
		if other.writes[b] {
			return true
		}
	}
	return false
}

func randomArray(rng *rand.Rand, histories []History) (a modelArray) {
	which := rng.IntN(len(histories))
	n, elem := 1+rng.IntN(4), 1+rng.IntN(2)
	first, step := base*(which+1)+6+rng.IntN(4), elem*(rng.IntN(4)-1)
	a.Access = Access{History: &histories[which], Memo: new(Memo)}
	a.Footprint = Elements(uintptr(first), strides.Layout{Shape: []int{n}, Strides: []int{step}, Elem: elem})
	if rng.IntN(3) == 0 {
		a.Footprint, first, n, elem = Whole, base*(which+1), 1, size
	}
	for k := range n * elem {
		a.bytes = append(a.bytes, first+k/elem*step+k%elem)
	}
	return a
}

// Waits must be asked for, and races reported, exactly where happens-before says: never one too few, nor one too many.
func TestAgreesWithBruteForceHappensBefore(t *testing.T) {
	var races, passes, quick int
	for seed := range uint64(400) {
		rng, reports := rand.New(rand.NewPCG(seed, 1)), seed%4 == 0
		tr, histories, host := new(Tracker), make([]History, 2), opSet{}
		streams, arrays := make([]*modelStream, 3), make([]modelArray, 6)
		for i := range streams {
			streams[i] = &modelStream{timeline: tr.NewQuickTimeline("s"), after: opSet{}}
		}
		for i := range arrays {
			arrays[i] = randomArray(rng, histories)
		}
		var ops []*modelOp
		marks, s := []modelMark{{}}, streams[0]
		for range 150 {
			if rng.IntN(3) == 0 {
				s = streams[rng.IntN(len(streams))]
			}
			switch action, m := rng.IntN(20), marks[len(marks)-1-rng.IntN(min(len(marks), 4))]; {
			case action < 3:
				marks = append(marks, modelMark{s.timeline.Mark(), maps.Clone(s.after)})
			case action < 6:
				s.timeline.Wait(m.mark)
				maps.Copy(s.after, m.after)
			case action == 6:
				m.mark.HostSaw()
				maps.Copy(host, m.after)
			case action == 7:
				s.timeline.Mark().HostSaw()
				s.timeline.Close()
				maps.Copy(host, s.after)
				*s = modelStream{timeline: tr.NewQuickTimeline("s"), after: opSet{}}
			default:
				op := &modelOp{map[int]bool{}, map[int]bool{}, s.timeline}
				var accesses []Access
				for range 1 + rng.IntN(2) {
					a, set := arrays[rng.IntN(len(arrays))], op.reads
					if rng.IntN(3) == 0 {
						a.Mode, set = Write, op.writes
					}
					if reports {
						a.Mode |= Report
					}
					for _, b := range a.bytes {
						set[b] = true
					}
					accesses = append(accesses, a.Access)
				}
				racing, want := opSet{}, map[*Timeline]bool{}
				for i, earlier := range ops {
					if !s.after[i] && !host[i] && op.clashes(earlier) {
						racing[i], want[earlier.on] = true, true
					}
				}
				got, period := map[*Timeline]bool{}, s.timeline.Period()
				if rng.IntN(4) > 0 && !slices.ContainsFunc(accesses, func(a Access) bool { return !s.timeline.TryUse(period, &a, &s.recent) }) {
					quick++
				} else if points, conflict := use(s.timeline, &Op{Name: strconv.Itoa(len(ops))}, accesses...); conflict != nil {
					earlier, _ := strconv.Atoi(conflict.Earlier.Name)
					require.True(t, reports && racing[earlier], "seed %d", seed)
					races++
					continue
				} else {
					for _, p := range points {
						got[p.Timeline] = true
					}
				}
				require.Equal(t, want, got, "seed %d", seed)
				require.False(t, reports && len(got) > 0, "seed %d", seed)
				for _, other := range streams {
					if got[other.timeline] {
						maps.Copy(s.after, other.after)
						races++
					}
				}
				passes++
				s.after[len(ops)] = true
				ops = append(ops, op)
			}
		}
	}
	assert.Greater(t, min(races, passes, quick), 3000)
}

func TestOneStreamsUseOfAWholeAllocationNeedsNoLock(t *testing.T) {
	tr, h := new(Tracker), new(History)
	s := tr.NewQuickTimeline("s")
	tr.mu.Lock()
	defer tr.mu.Unlock()
	for _, mode := range []Mode{0, Write, 0, Write} {
		require.True(t, s.TryUse(s.Period(), &Access{History: h, Footprint: Whole, Mode: mode}, nil))
		s.Mark().HostSaw()
	}
}

func TestHistoryIsBoundedAndMissesNothing(t *testing.T) {
	tr, h := new(Tracker), new(History)
	a := tr.NewQuickTimeline("a")
	const rows, columns = 3 * maxDense, 2 * maxStrided
	column := func(i int, mode Mode) Access {
		return Access{History: h, Mode: mode, Footprint: Elements(uintptr(base+4*rows+2*i), strides.Layout{Shape: []int{2}, Strides: []int{2 * columns}, Elem: 1})}
	}
	for i := range rows {
		use(a, nil, bytesOf(h, 2*i, 2*i+1, Write))
	}
	assert.Zero(t, needs(tr.NewQuickTimeline("b"), bytesOf(h, 2*rows-3, 2*rows-2, 0)), "recent records are exact")
	for i := range columns {
		use(a, nil, column(i, Write))
	}
	l := h.detail.logs[0]
	assert.LessOrEqual(t, len(l.dense), maxDense)
	assert.LessOrEqual(t, len(l.strided), maxStrided)
	for _, read := range []Access{bytesOf(h, 0, 1, 0), bytesOf(h, rows, rows+1, 0), bytesOf(h, 2*rows-2, 2*rows-1, 0), column(0, 0), column(columns-1, 0)} {
		assert.Equal(t, 1, needs(tr.NewTimeline("c"), read))
	}
}

func TestClosedTimelinesLeaveNothing(t *testing.T) {
	tr, h := new(Tracker), new(History)
	main := tr.NewQuickTimeline("main")
	for range 2 * maxSlots {
		branch := tr.NewQuickTimeline("branch")
		use(branch, nil, bytesOf(h, 0, 8, Write))
		main.Wait(branch.Mark())
		branch.Close()
	}
	assert.Len(t, tr.slots, 3)
	assert.Len(t, h.detail.logs, 1)
	assert.Len(t, main.waited.Load().points(), 1)

	for range maxSlots {
		main = tr.NewQuickTimeline("many")
	}
	assert.False(t, main.Quick())
}

// Each Call adds to a counter that nothing else guards.
func TestConflictingCallsTakeTurns(t *testing.T) {
	tr, histories, counts := new(Tracker), make([]History, 2), make([]int, 2)
	var wg sync.WaitGroup
	for g := range 8 {
		wg.Add(1)
		go func() {
			defer wg.Done()
			s := tr.NewQuickTimeline("s")
			for range 200 {
				c := &Call{Timeline: s, Accesses: []Access{bytesOf(&histories[g%2], 0, 8, Write), bytesOf(&histories[1-g%2], 0, 8, Write)}}
				for c.Begin(); c.Busy != nil; c.Resume() {
					<-c.Busy.Changed
				}
				count := counts[g%2]
				runtime.Gosched()
				counts[g%2] = count + 1
				assert.NoError(t, c.End(Enqueued))
			}
		}()
	}
	wg.Wait()
	assert.Equal(t, []int{800, 800}, counts)
}

func TestRangeMapAgreesWithAnArray(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var m rangeMap[int]
	var want [40]int
	for value := 1; value < 2000; value++ {
		lo := rng.IntN(len(want))
		n, set := 1+rng.IntN(min(8, len(want)-lo)), value*rng.IntN(2)
		if copy(want[lo:], slices.Repeat([]int{set}, n)); set == 0 {
			m.set(Bytes(uintptr(lo), n), nil)
		} else {
			m.set(Bytes(uintptr(lo), n), &set)
		}
		var got [len(want)]int
		for i := range got {
			for _, e := range m.within(Bytes(uintptr(i), 1)) {
				got[i] += e.value
			}
		}
		require.Equal(t, want, got)
	}
}
