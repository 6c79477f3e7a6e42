package api_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

func TestLimitsOnWhatIsSent(t *testing.T) {
	f := setUp(t)
	lender, borrower := peerPair(t)
	ctx, pool := patiently(t), f.shareablePool()
	type twoRuns struct {
		A int8
		B uint8
	}
	type oneMore struct {
		Runs [1024]twoRuns
		C    int8
	}
	for _, c := range []struct {
		element any
		message int
		refusal string
	}{
		{int32(0), 4097, "may have 4096"},
		{int32(0), 4096, ""},
		{oneMore{}, 0, "may be 0 to 2048"},
		{[1024]twoRuns{}, 0, ""},
	} {
		element := must(cuda.DTypeOf(c.element))
		err := lender.SendMessage(ctx, f.s, must(f.s.AllocFrom(pool, element, 1)), make([]byte, c.message))
		if c.refusal != "" {
			require.ErrorIs(t, err, cuda.ErrInvalid)
			require.ErrorContains(t, err, c.refusal)
			continue
		}
		require.NoError(t, err)
		got, message, err := borrower.ReceiveMessage(ctx, f.s)
		require.NoError(t, err)
		assert.Equal(t, element, got.DType())
		assert.Len(t, message, c.message)
		f.ok(got.Close())
	}
}

// On a GPU so many pools would reserve gigabytes, and the count is the Peer's own.
func TestLimitOnPoolsLentFrom(t *testing.T) {
	dev := must(cuda.OpenCPU(&cuda.DeviceOptions{Logger: failOnError(t)}))
	t.Cleanup(func() { assert.NoError(t, dev.Close()) })
	lender, borrower := peerPair(t)
	ctx, s := patiently(t), dev.Stream()
	lendFrom := func(pool *cuda.Pool) error {
		b := must(s.AllocFrom(pool, cuda.Int32, 1))
		defer b.Close()
		if err := lender.Send(ctx, s, b); err != nil {
			return err
		}
		require.NoError(t, must(borrower.Receive(ctx, s)).Close())
		return lender.Reclaim(ctx, s, b)
	}
	pools := make([]*cuda.Pool, 257)
	for i := range pools {
		pools[i] = must(dev.NewPool(&cuda.PoolOptions{Shareable: true}))
	}
	for _, pool := range pools[:256] {
		require.NoError(t, lendFrom(pool))
	}
	err := lendFrom(pools[256])
	require.ErrorIs(t, err, cuda.ErrInvalid)
	require.ErrorContains(t, err, "256 pools")

	require.NoError(t, lendFrom(pools[0]), "one that it knows")
	require.NoError(t, pools[0].Close())
	// A pool counts until the borrower has let go of its memory.
	require.Eventually(t, func() bool { return lendFrom(pools[256]) == nil }, 10*time.Second, time.Millisecond)
}
