package link

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/object"
)

func TestACancelledLinkDoesNotStart(t *testing.T) {
	eachToolkit(t, func(t *testing.T) {
		req := Request{Settings: Settings{Format: object.Cubin}, Codes: []*object.Code{build(t, callee, "sm_90", object.Cubin)}, NoCache: true}
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := Link(ctx, req)
		require.ErrorIs(t, err, context.Canceled)
	})
}
