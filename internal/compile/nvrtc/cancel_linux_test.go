//go:build cgo

package nvrtc

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/test/abitest"
)

// slowToParse makes 2,048 types.
var slowToParse = Job{Name: "k.cu", Options: []string{"-arch=sm_90"}, Format: object.Cubin, Text: `
template <int A, int B> struct T { static const int v = T<A - 1, 2 * B>::v ^ T<A - 1, 2 * B + 1>::v; };
template <int B> struct T<0, B> { static const int v = B; };
__global__ void k(int *p) { *p = T<10, 0>::v; }`}

func TestCancelling(t *testing.T) {
	if len(abitest.Toolkits()) == 0 {
		t.Skip("GOCUDA_TEST_TOOLKITS is not set")
	}
	for _, prefix := range abitest.Toolkits() {
		t.Setenv("GOCUDA_PATH", prefix)
		c, err := Open(0)
		require.NoError(t, err)
		require.NotNil(t, c.setFlowCallback, c)
		hurry := func(c *Compiler, job Job) error {
			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			defer cancel()
			_, err := c.Compile(ctx, job)
			return err
		}
		require.ErrorIs(t, hurry(c, slowToParse), context.DeadlineExceeded, "while it is parsed")

		c.parsing <- struct{}{}
		require.ErrorIs(t, hurry(c, slowToParse), context.DeadlineExceeded, "while another is parsed")
		older := *c
		older.setFlowCallback = nil
		require.NoError(t, hurry(&older, Job{Name: "empty.cu"}), "a version that cannot be stopped finishes")
		<-c.parsing
	}
}
