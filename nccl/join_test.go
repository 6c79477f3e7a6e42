package nccl_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/cudatest"
	"github.com/gocudacore/cuda/internal/test/ranktest"
	"github.com/gocudacore/cuda/nccl"
)

// TestJoinAll drives every GPU from one goroutine.
func TestJoinAll(t *testing.T) {
	t.Parallel()
	ctx, devices := timeout(t, time.Minute), []*cuda.Device{device(t)}
	if !devices[0].IsCPU() {
		_, err := nccl.JoinAll(ctx, devices[0], devices[0])
		refused(t, cuda.ErrInvalid, "each rank needs its own", err)
		gpus, err := cuda.Count()
		require.NoError(t, err)
		for ordinal := range gpus {
			if ordinal != devices[0].Properties().Ordinal {
				dev, err := cuda.Open(ordinal, nil)
				require.NoError(t, err)
				t.Cleanup(func() { assert.NoError(t, dev.Close()) })
				devices = append(devices, dev)
			}
		}
	}
	comms, err := nccl.JoinAll(ctx, devices...)
	require.NoError(t, err)
	var ranks []*rank
	var buffers []*cuda.Buffer
	require.NoError(t, nccl.Group(ctx, func(group context.Context) error {
		for i, c := range comms {
			r := &rank{t, c, ctx, devices[i].Stream()}
			ranks, buffers = append(ranks, r), append(buffers, r.upload(data(i, n)))
			r.ok(c.AllReduce(group, r.s, buffers[i], buffers[i], nccl.Sum))
		}
		return nil
	}))
	for i, r := range ranks {
		assert.Equal(t, fmt.Sprintf("rank %d of %d on %s", i, len(devices), devices[i].Name()), r.String())
		r.expect(sumOf(n, r.all()...), buffers[i])
	}
	require.NoError(t, cuda.Close(comms))
}

func TestTorchrun(t *testing.T) {
	onGPUs(t, ranktest.Job{Size: 2, Torchrun: true}, func(t *testing.T) {
		r := join(t)
		b := r.upload(data(r.Rank(), n))
		r.ok(r.AllReduce(r.ctx, r.s, b, b, nccl.Sum))
		r.expect(sumOf(n, 0, 1), b)
	})
}

func TestJoinRefusals(t *testing.T) {
	ctx := t.Context()
	dev, err := cuda.OpenCPU(nil)
	cudatest.SkipIfUnsupported(t, err)
	require.NoError(t, err)
	id, err := nccl.NewID(dev)
	require.NoError(t, err)
	errOf := func(_ any, err error) error { return err }
	refused(t, cuda.ErrNotSupported, "has one rank, not 2", errOf(nccl.Join(ctx, dev, &nccl.Config{Size: 2})))
	refused(t, cuda.ErrNotSupported, "has one rank, not 2", errOf(nccl.JoinAll(ctx, dev, dev)))
	refused(t, cuda.ErrInvalid, "size is 0", errOf(nccl.Join(ctx, dev, &nccl.Config{})))
	refused(t, cuda.ErrInvalid, "rank is 1", errOf(nccl.JoinID(ctx, dev, id, 1, 1)))
	refused(t, cuda.ErrInvalid, "ID is zero", errOf(nccl.JoinID(ctx, dev, nccl.ID{}, 0, 1)))
	refused(t, cuda.ErrInvalid, "Device", errOf(nccl.Join(ctx, nil, nil)))
	refused(t, cuda.ErrInvalid, "no devices", errOf(nccl.JoinAll(ctx)))
	refused(t, cuda.ErrInvalid, "LocalRank", errOf(nccl.Config{LocalRank: -1}.OpenDevice(nil)))
	refused(t, context.DeadlineExceeded, "Join", errOf(nccl.Join(timeout(t, 0), dev, nil)))
	refused(t, cuda.ErrInvalid, "256 hexadecimal", id.UnmarshalText([]byte("abcd")))
	require.NoError(t, dev.Close())
	refused(t, cuda.ErrClosed, "Device", errOf(nccl.JoinID(ctx, dev, id, 0, 1)))
}
