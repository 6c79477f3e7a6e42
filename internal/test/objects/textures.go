package objects

import "github.com/gocudacore/cuda"

// side makes rows that are long enough for a texture of a buffer.
const side = 128

func (u *User) ones() *cuda.Buffer {
	b := keep(u, must(u.s.Alloc(cuda.Uint32, side, side)))
	check(u.s.Fill(b, 1))
	return b
}

func (u *User) arrayOfOnes() *cuda.TextureArray {
	a := keep(u, must(u.dev.NewTextureArray(cuda.Uint32, &cuda.TextureArrayOptions{Surface: true}, side, side)))
	check(u.s.CopyToTextureArray(a, u.ones()))
	return a
}

func textureArray(u *User) {
	b := keep(u, must(u.s.Alloc(cuda.Uint32, side, side)))
	check(u.s.CopyFromTextureArray(b, u.arrayOfOnes()))
	check(u.add(u.s, b))
}

func texture(u *User) {
	check(u.s.Launch(u.kernels.addTexel, one, u.count, keep(u, must(u.arrayOfOnes().NewTexture(nil)))))
}

func bufferTexture(u *User) {
	check(u.s.Launch(u.kernels.addTexel, one, u.count, keep(u, must(u.ones().NewTexture(nil)))))
}

func surface(u *User) {
	check(u.s.Launch(u.kernels.addSurface, one, u.count, keep(u, must(u.arrayOfOnes().NewSurface()))))
}
