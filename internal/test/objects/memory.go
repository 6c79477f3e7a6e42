package objects

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"github.com/gocudacore/cuda"
)

func memory(allocate func(*cuda.Stream, cuda.DType, ...int) (*cuda.Buffer, error), bytes int) func(*User) {
	return func(u *User) { u.addThrough(keep(u, must(allocate(u.s, cuda.Uint32, bytes/4)))) }
}

// growable grows past a step of the GPU's mapping.
func growable(u *User) {
	const rows = 3 << 20 / 4
	b := keep(u, must(u.s.AllocGrowable(4*rows, cuda.Uint32, 1)))
	u.addThrough(must(must(u.s.Grow(b, rows)).Slice(rows-1, rows)))
}

func tensor(u *User) {
	b := keep(u, must(u.s.Upload([]uint32{1})))
	check(u.add(u.s, keep(u, must(u.dev.ImportDLPack(must(b.ExportDLPack(nil)))))))
}

func (u *User) newPool(opts cuda.PoolOptions) (*cuda.Pool, *cuda.Buffer) {
	p := keep(u, must(u.dev.NewPool(&opts)))
	return p, keep(u, must(u.s.AllocFrom(p, cuda.Uint32, 4)))
}

func pool(opts cuda.PoolOptions) func(*User) {
	return func(u *User) {
		_, b := u.newPool(opts)
		u.addThrough(b)
	}
}

// importedPool waits for its work, since nothing keeps the owner's memory for an importer.
func importedPool(u *User) {
	p, b := u.newPool(cuda.PoolOptions{Shareable: true})
	check(u.s.Sync())
	file := must(p.Export())
	defer file.Close()
	imported := keep(u, must(u.dev.ImportPool(file, cuda.DeviceMemory)))
	u.addThrough(keep(u, must(imported.ImportBuffer(must(p.ExportBuffer(b)), cuda.Uint32, 4))))
	check(u.s.Sync())
}

func peers(u *User) {
	ctx := context.Background()
	_, b := u.newPool(cuda.PoolOptions{Shareable: true})
	lender, borrower, err := ConnectPeers()
	u.made = append(u.made, lender, borrower)
	check(err)
	check(u.s.Fill(b, 1))
	check(lender.Send(ctx, u.s, b))
	check(u.add(u.s, keep(u, must(borrower.Receive(ctx, u.s)))))
}

// ConnectPeers returns both ends of a connection.
func ConnectPeers() (dialled, accepted *cuda.Peer, err error) {
	dir, err := os.MkdirTemp("", "peers")
	if err != nil {
		return nil, nil, err
	}
	path := filepath.Join(dir, "socket")
	listener, err := cuda.ListenPeers(path, nil)
	if err == nil {
		if dialled, err = cuda.DialPeer(context.Background(), path, nil); err == nil {
			accepted, err = listener.Accept(context.Background())
		}
	}
	return dialled, accepted, cmp.Or(err, cuda.Close(listener), os.RemoveAll(dir))
}
