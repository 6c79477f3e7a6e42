package race

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/arrays/strides"
)

func bytesOf(h *History, lo, hi int, write bool) []Access {
	return []Access{{History: h, Address: uintptr(4096 + lo), Layout: strides.Layout{Shape: []int{hi - lo}, Strides: []int{1}, Elem: 1}, Write: write}}
}

func TestAMissingWaitNamesBothSides(t *testing.T) {
	d, h := NewDetector(), new(History)
	a, b := d.NewTimeline("a"), d.NewTimeline("b")
	produce, consume := Op{"produce", "x.go:1"}, Op{"consume", "x.go:2"}
	require.Nil(t, a.Use(produce, bytesOf(h, 0, 8, true)))
	assert.Equal(t, &Conflict{Earlier: produce, Later: consume, EarlierWrites: true, EarlierTimeline: "a", LaterTimeline: "b"},
		b.Use(consume, bytesOf(h, 7, 9, false)))
	assert.Nil(t, b.Use(consume, bytesOf(h, 8, 9, true)), "disjoint")
	assert.Nil(t, b.Use(consume, bytesOf(nil, 0, 8, true)), "no history")
	b.Wait(Mark{})
	b.Wait(NewDetector().NewTimeline("foreign").Mark())
	assert.NotNil(t, b.Use(consume, bytesOf(h, 0, 8, false)))
	a.Close()
	b.Wait(a.Mark())
	assert.Nil(t, b.Use(consume, bytesOf(h, 0, 8, false)))
}

// The model keeps every operation for ever, with its bytes and all that precede it spelled out as sets.
type (
	opSet   = map[int]bool
	modelOp struct {
		reads, writes map[int]bool
		open          bool
	}
	modelMark struct {
		mark  Mark
		after opSet
	}
	modelStream struct {
		timeline *Timeline
		after    opSet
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

func randomOp(rng *rand.Rand, histories []History) (*modelOp, []Access) {
	op := &modelOp{reads: map[int]bool{}, writes: map[int]bool{}}
	var accesses []Access
	for range 1 + rng.IntN(2) {
		which, n, elem := rng.IntN(len(histories)), rng.IntN(5), 1+rng.IntN(2)
		first, step := 1000*(which+1)+rng.IntN(8), elem*(rng.IntN(5)-1)
		a := Access{&histories[which], uintptr(first), strides.Layout{Shape: []int{n}, Strides: []int{step}, Elem: elem}, rng.IntN(3) == 0}
		set := op.reads
		if a.Write {
			set = op.writes
		}
		for k := range n * elem {
			set[first+k/elem*step+k%elem] = true
		}
		accesses = append(accesses, a)
	}
	return op, accesses
}

func TestAgreesWithBruteForceHappensBefore(t *testing.T) {
	var conflicts, passes int
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 1))
		d, histories, host := NewDetector(), make([]History, 2), opSet{}
		streams := make([]modelStream, 3)
		for i := range streams {
			streams[i] = modelStream{d.NewTimeline("s"), opSet{}}
		}
		var ops []*modelOp
		var finishers []func()
		marks := []modelMark{{}}
		for range 120 {
			s, m := &streams[rng.IntN(len(streams))], marks[len(marks)-1-rng.IntN(min(len(marks), 4))]
			switch action := rng.IntN(20); {
			case action < 3:
				marks = append(marks, modelMark{s.timeline.Mark(), maps.Clone(s.after)})
			case action < 7:
				s.timeline.Wait(m.mark)
				maps.Copy(s.after, m.after)
			case action == 7:
				d.HostSaw(m.mark)
				maps.Copy(host, m.after)
			case action == 8:
				s.timeline.Close()
				marks = append(marks, modelMark{s.timeline.Mark(), s.after})
				*s = modelStream{d.NewTimeline("s"), opSet{}}
			case action == 9 && len(finishers) > 0:
				finishers[0]()
				finishers = finishers[1:]
			default:
				op, accesses := randomOp(rng, histories)
				racing := opSet{}
				for i, earlier := range ops {
					if (earlier.open || !s.after[i] && !host[i]) && op.clashes(earlier) {
						racing[i] = true
					}
				}
				var conflict *Conflict
				var done func()
				name := Op{Name: strconv.Itoa(len(ops))}
				if op.open = action == 10; op.open {
					conflict, done = s.timeline.UseOpen(name, accesses)
				} else {
					conflict = s.timeline.Use(name, accesses)
				}
				require.Equal(t, len(racing) > 0, conflict != nil, "seed %d", seed)
				if conflict != nil {
					earlier, _ := strconv.Atoi(conflict.Earlier.Name)
					require.True(t, racing[earlier], "seed %d", seed)
					conflicts++
					continue
				}
				passes++
				s.after[len(ops)] = true
				ops = append(ops, op)
				if after := maps.Clone(s.after); op.open {
					finishers = append(finishers, func() { done(); op.open = false; maps.Copy(host, after) })
				}
			}
		}
	}
	assert.Greater(t, min(conflicts, passes), 3000)
}

func TestMemoryIsBoundedWithoutFalseReports(t *testing.T) {
	d, shared, rows := NewDetector(), new(History), new(History)
	main := d.NewTimeline("main")
	for i := range maxRecords + 500 {
		branch := d.NewTimeline("branch")
		branch.Wait(main.Mark())
		require.Nil(t, branch.Use(Op{}, append(bytesOf(shared, 0, 8, i%2 == 0), bytesOf(rows, i, i+1, true)...)))
		main.Wait(branch.Mark())
		branch.Close()
	}
	assert.LessOrEqual(t, len(d.host), maxRetired+2)
	assert.LessOrEqual(t, len(shared.records), 2)
	assert.Len(t, rows.records, maxRecords)
	assert.NotNil(t, d.NewTimeline("late").Use(Op{}, bytesOf(shared, 0, 8, true)))

	d.HostSaw(main.Mark())
	require.Nil(t, main.Use(Op{}, bytesOf(rows, 0, 1, false)))
	assert.Len(t, rows.records, 1)
}

func TestConcurrentUse(t *testing.T) {
	d, h := NewDetector(), new(History)
	var wg sync.WaitGroup
	for g := range 8 {
		wg.Add(1)
		go func() {
			defer wg.Done()
			for range 200 {
				s := d.NewTimeline("s")
				assert.Nil(t, s.Use(Op{}, bytesOf(h, g, g+1, true)))
				conflict, done := s.UseOpen(Op{}, bytesOf(h, g, g+1, true))
				assert.Nil(t, conflict)
				done()
				s.Close()
			}
		}()
	}
	wg.Wait()
	assert.LessOrEqual(t, len(d.host), 8)
}

func TestCallSite(t *testing.T) {
	_, file, line, _ := runtime.Caller(0)
	assert.Equal(t, fmt.Sprintf("%s:%d", file, line+1), CallSite())

	for function, want := range map[string]bool{
		"github.com/gocudacore/cuda.(*Stream).Launch":       false,
		"github.com/gocudacore/cuda/sci/array.Add":          false,
		"github.com/gocudacore/cuda/cudatest.AllClose":      false,
		"github.com/gocudacore/cuda/examples/unittest.Blur": true,
		"github.com/gocudacore/cudaextras.Run":              true,
		"main.main":                                         true,
		"runtime.goexit":                                    false,
	} {
		assert.Equal(t, want, isUsers(function, "x.go"), function)
	}
}

func BenchmarkUse(b *testing.B) {
	s := NewDetector().NewTimeline("s")
	accesses := append(append(bytesOf(new(History), 0, 64, false), bytesOf(new(History), 0, 64, false)...), bytesOf(new(History), 0, 64, true)...)
	for b.Loop() {
		s.Use(Op{}, accesses)
	}
}
