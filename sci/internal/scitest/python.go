package scitest

import (
	"encoding/json"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

// Python judges results by NumPy and SciPy. It is safe for concurrent use.
type Python struct {
	mu        sync.Mutex
	questions *json.Encoder
	answers   *json.Decoder
}

const judge = `
import base64, json, sys, warnings
import numpy as np, scipy.integrate, scipy.special
warnings.simplefilter("ignore")

def decode(a):
    return np.frombuffer(base64.b64decode(a["Bytes"] or ""), a["Type"]).reshape(a["Shape"])

for line in sys.stdin:
    question = json.loads(line)
    try:
        names = {name: decode(a) for name, a in question["Arrays"].items()}
        got = names.pop("got")
        want = np.asarray(eval(question["Want"], {"np": np, "scipy": scipy}, names))
        assert (got.dtype, got.shape) == (want.dtype, want.shape), f"got {got.dtype}{got.shape}, want {want.dtype}{want.shape}"
        if want.dtype.kind in "fc":
            tolerance = question["Roundings"] * float(np.finfo(want.dtype).eps)
            np.testing.assert_allclose(got.astype(complex), want.astype(complex), tolerance, tolerance)
        else:
            np.testing.assert_array_equal(got, want)
        print('""', flush=True)
    except Exception as e:
        print(json.dumps(repr(e) if not str(e) else str(e)), flush=True)
`

// StartPython skips the test unless python3 has NumPy 2 and SciPy.
func StartPython(t *testing.T) *Python {
	t.Helper()
	if exec.Command("python3", "-c", "import numpy, scipy; assert int(numpy.__version__.split('.')[0]) >= 2").Run() != nil {
		t.Skip("needs python3 with NumPy 2 and SciPy")
	}
	cmd := exec.Command("python3", "-c", judge)
	cmd.Stderr = os.Stderr
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		assert.NoError(t, in.Close())
		assert.NoError(t, cmd.Wait())
	})
	return &Python{questions: json.NewEncoder(in), answers: json.NewDecoder(out)}
}

type wireArray struct {
	Type  string
	Shape []int
	Bytes []byte
}

// Agree fails the test unless got has the type, shape and values of the Python expression want, over the named
// Buffers. Floats may differ by that many roundings, relative or absolute.
func (p *Python) Agree(f *Fixture, got *cuda.Buffer, want string, arrays map[string]any, roundings float64) {
	f.T.Helper()
	question := struct {
		Want      string
		Arrays    map[string]wireArray
		Roundings float64
	}{want, map[string]wireArray{"got": encode(f, got)}, roundings}
	for name, array := range arrays {
		question.Arrays[name] = encode(f, array.(*cuda.Buffer))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	var complaint string
	require.NoError(f.T, p.questions.Encode(question))
	require.NoError(f.T, p.answers.Decode(&complaint))
	if complaint != "" {
		f.T.Errorf("%s of %v: %s", want, arrays, complaint)
	}
}

func encode(f *Fixture, b *cuda.Buffer) wireArray {
	bytes, err := cuda.ToSlice[byte](f.Stream, f.Must(f.Upload(b, b.Len()).View(cuda.Uint8)))
	require.NoError(f.T, err)
	return wireArray{b.DType().String(), b.Shape(), bytes}
}
