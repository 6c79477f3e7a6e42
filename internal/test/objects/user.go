// Package objects makes and uses each kind of object that the public API has, for the tests and stress commands that
// close and drop them beside other work.
package objects

import (
	"cmp"
	_ "embed"
	"fmt"

	"github.com/gocudacore/cuda"
)

//go:embed kernels.cu
var source string

var one = cuda.Blocks(1, 1)

// Kernels are those that Users launch, on one Device.
type Kernels struct {
	*cuda.Program
	add, addFloat, countDown, addTexel, addSurface *cuda.Kernel
}

// Load fetches all the kernels, so that no use of one has to load it.
func Load(dev *cuda.Device) (k *Kernels, err error) {
	k = new(Kernels)
	if k.Program, err = dev.Compile(source, nil); err != nil {
		return nil, err
	}
	kernels := map[string]**cuda.Kernel{"add": &k.add, "add_float": &k.addFloat, "count_down": &k.countDown}
	if !dev.IsCPU() {
		kernels["add_texel"], kernels["add_surface"] = &k.addTexel, &k.addSurface
	}
	for name, kernel := range kernels {
		if *kernel, err = k.Kernel(name); err != nil {
			return nil, err
		}
	}
	return k, nil
}

// A User makes objects, from one goroutine. The work of each adds one to a count, which shows that it ran. All of that
// work is ordered by waits, so it passes under DetectRaces.
type User struct {
	kernels *Kernels
	dev     *cuda.Device
	s       *cuda.Stream
	// unit holds 1.
	count, unit *cuda.Buffer
	want        uint32
	// made is what the Make in progress has made.
	made Made
}

// NewUser returns a User whose work goes on s.
func (k *Kernels) NewUser(s *cuda.Stream) (u *User, err error) {
	u = &User{kernels: k, dev: s.Device(), s: s}
	if u.count, err = s.Upload([]uint32{0}); err != nil {
		return nil, err
	}
	u.unit, err = s.Upload([]uint32{1})
	return u, err
}

// Made is the objects of one [User.Make], in the order of their making.
type Made []any

// Close closes the last one first.
func (m Made) Close() (err error) {
	for i := range m {
		err = cmp.Or(err, cuda.Close(m[len(m)-1-i]))
	}
	return err
}

// A failure ends a Make, by a panic.
type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// keep puts an object among those that Make returns.
func keep[T any](u *User, object T) T {
	u.made = append(u.made, object)
	return object
}

// Make makes an object and what goes with it, and returns them with their work enqueued. If it fails it closes them,
// and the User is of no more use.
func (u *User) Make(kind Kind) (made Made, err error) {
	defer func() {
		made, u.made = u.made, nil
		switch value := recover().(type) {
		case nil:
			u.want++
		case failure:
			made, err = nil, cmp.Or(made.Close(), value.error)
		default:
			panic(value)
		}
	}()
	kind.make(u)
	return nil, nil
}

// Cycle makes an object, closes it under its work, and waits for that.
func (u *User) Cycle(kind Kind) error {
	made, err := u.Make(kind)
	return cmp.Or(err, made.Close(), u.s.Sync())
}

// Check waits for the work so far, and returns an error unless each object's ran once.
func (u *User) Check() error {
	got, err := cuda.Item[uint32](u.s, u.count)
	if err == nil && got != u.want {
		err = fmt.Errorf("a wrong value: the work of %d objects counted %d", u.want, got)
	}
	return err
}

// Close leaves the User's stream open.
func (u *User) Close() error { return cuda.Close(u.count, u.unit) }

// add enqueues the addition of amount's first element to the count.
func (u *User) add(s *cuda.Stream, amount *cuda.Buffer) error {
	return s.Launch(u.kernels.add, one, u.count, amount)
}

func (u *User) addOne(s *cuda.Stream) error { return u.add(s, u.unit) }

// addThrough passes the 1 through b.
func (u *User) addThrough(b *cuda.Buffer) {
	first := must(b.Slice(0, 1))
	check(u.s.Copy(first, u.unit))
	check(u.add(u.s, first))
}

// on puts work on another stream, in the order of the User's own.
func (u *User) on(s *cuda.Stream, work func(*cuda.Stream) error) {
	check(s.WaitStream(u.s))
	check(work(s))
	check(u.s.WaitStream(s))
}

func (u *User) newStream() *cuda.Stream { return keep(u, must(u.dev.NewStream(nil))) }
