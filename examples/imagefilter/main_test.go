package main

import (
	"bytes"
	"image"
	"image/png"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheBlurMatchesADirectConvolution(t *testing.T) {
	const width, height, sigma = 37, 21, 1.5
	r, picture := rand.New(rand.NewPCG(1, 2)), image.NewRGBA(image.Rect(0, 0, width, height))
	for i := range picture.Pix {
		picture.Pix[i] = uint8(r.IntN(256) | i%4/3*255) // opaque, which PNG keeps exactly
	}
	var encoded bytes.Buffer
	require.NoError(t, png.Encode(&encoded, picture))
	in, out := filepath.Join(t.TempDir(), "in.png"), filepath.Join(t.TempDir(), "out.png")
	require.NoError(t, os.WriteFile(in, encoded.Bytes(), 0o600))

	require.NoError(t, run(in, out, sigma))
	got, err := readPNG(out)
	require.NoError(t, err)
	weights := gaussian(sigma)
	for i, value := range got.Pix {
		x, y, want := i/4%width, i/4/width, 0.0
		for dy, wy := range weights {
			for dx, wx := range weights {
				at := picture.PixOffset(min(max(x+dx-len(weights)/2, 0), width-1), min(max(y+dy-len(weights)/2, 0), height-1))
				want += float64(wx) * float64(wy) * float64(picture.Pix[at+i%4])
			}
		}
		require.InDelta(t, want, value, 0.501, "pixel %d, %d", x, y)
	}
	require.ErrorContains(t, run(out+".absent", out, sigma), "absent")
	require.ErrorContains(t, run(in, out, 0), "sigma")
}
