package gaps

// The places, from First.
const (
	First = iota
	Second
)

// Options have a Height.
type Options struct {
	Height, Width int
	// Depth is documented.
	Depth int
}

type Bare struct{ hidden int }

// This comment does not name its function.
func NewBare() *Bare { return nil }

// Shown has an example.
type Shown struct{ hidden int }

func (*Shown) Close() {}

// A Source has an example that never runs.
type Source interface{ Read() }
