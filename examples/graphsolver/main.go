// Graphsolver solves A x = b by conjugate gradients, in one graph that loops on the device until it converges,
// and checks the answer against gonum.
package main

import (
	_ "embed"
	"errors"
	"fmt"
	"log"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gocudacore/cuda"
)

//go:embed cg.cu
var source string

// state mirrors State in cg.cu. Launches check that it does.
type state struct {
	Residual, Previous, Curvature float64
	Steps                         int64
}

func main() {
	if err := run(200); err != nil {
		log.Fatal(err)
	}
}

func run(n int) error {
	dev, err := cuda.OpenDefault(nil)
	if err != nil {
		return err
	}
	defer dev.Close()

	r := rand.New(rand.NewPCG(1, 2))
	random := func(count int) []float64 {
		values := make([]float64, count)
		for i := range values {
			values[i] = r.NormFloat64()
		}
		return values
	}
	var a mat.SymDense
	a.SymOuterK(1/float64(n), mat.NewDense(n, 2*n, random(2*n*n)))
	var factors mat.Cholesky
	if !factors.Factorize(&a) {
		return errors.New("the matrix is not positive definite")
	}

	solver, err := newSolver(dev, &a, 1e-10)
	if err != nil {
		return err
	}
	for range 2 { // one graph serves any right-hand side
		b := mat.NewVecDense(n, random(n))
		x, steps, err := solver.solve(b)
		if err != nil {
			return err
		}
		var want mat.VecDense
		if err := factors.SolveVecTo(&want, b); err != nil {
			return err
		}
		distance := floats.Distance(x, want.RawVector().Data, math.Inf(1))
		fmt.Printf("%d unknowns on %s: %d steps in one launch, %.1e from gonum's answer\n", n, dev.Name(), steps, distance)
		if !(distance < 1e-8) {
			return errors.New("the answers differ")
		}
	}
	return nil
}

type solver struct {
	s           *cuda.Stream
	graph       *cuda.Graph
	b, x, state *cuda.Buffer
}

func newSolver(dev *cuda.Device, matrix mat.Symmetric, tolerance float64) (*solver, error) {
	program, err := dev.Compile(source, &cuda.CompileOptions{Name: "cg.cu"})
	if err != nil {
		return nil, err
	}
	s, n := dev.Stream(), matrix.SymmetricDim()
	made := func(b *cuda.Buffer, failure error) *cuda.Buffer {
		err = errors.Join(err, failure)
		return b
	}
	vector := func() *cuda.Buffer { return made(s.Alloc(cuda.Float64, n)) }
	a, again := made(s.Upload(matrix)), made(s.Alloc(cuda.Int32))
	r, p, ap := vector(), vector(), vector()
	v := &solver{s: s, b: vector(), x: vector(), state: made(s.Upload([]state{{}}))}
	defer cuda.Close(program, a, again, r, p, ap) // the graph keeps what it uses
	if err != nil {
		return nil, err
	}

	launch := func(s *cuda.Stream, name string, cfg cuda.LaunchConfig, args ...any) error {
		kernel, err := program.Kernel(name)
		if err != nil {
			return err
		}
		return s.Launch(kernel, cfg, args...)
	}
	all, one := cuda.Cover(n), cuda.LaunchConfig{Grid: cuda.Dim3{X: 1}, Block: cuda.Dim3{X: 1}}
	decide := func(s *cuda.Stream) error { return launch(s, "decide", one, v.state, again, tolerance, 10*n) }
	v.graph, err = dev.Capture(func(s *cuda.Stream) error {
		return errors.Join(
			s.Fill(v.state, state{}),
			launch(s, "start", all, v.b, v.x, r, p, v.state, n),
			decide(s),
			s.While(again, func(s *cuda.Stream) error {
				return errors.Join(
					launch(s, "multiply", all, a, p, ap, v.state, n),
					launch(s, "advance", all, v.x, r, p, ap, v.state, n),
					launch(s, "turn", all, p, r, v.state, n),
					decide(s))
			}))
	})
	return v, err
}

func (v *solver) solve(b mat.Vector) (x []float64, steps int64, err error) {
	x, final := make([]float64, b.Len()), []state{{}}
	err = errors.Join(v.s.Copy(v.b, b), v.s.LaunchGraph(v.graph), v.s.Copy(x, v.x), v.s.Copy(final, v.state))
	return x, final[0].Steps, err
}
