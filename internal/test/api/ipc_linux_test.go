package api_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/arrays/dtype"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/ipc"
	"github.com/gocudacore/cuda/internal/ipc/wire"
	"github.com/gocudacore/cuda/internal/object/ctype"
	"github.com/gocudacore/cuda/internal/sys/shm"
)

// A script is the messages of a lender that is not a Peer, and so can get them wrong.
type script struct {
	hello            wire.Hello
	pool             wire.Pool
	block            wire.Block
	loan             wire.Loan
	fences, poolFile *os.File
}

func newScript(f *fixture, pool *cuda.Pool, b *cuda.Buffer) *script {
	s := &script{
		pool:  wire.Pool{ID: [16]byte{1}, Device: "cpu"},
		block: wire.Block{ID: 1, Pool: [16]byte{1}, Bytes: 4 * frameLen, Descriptor: driver.Descriptor(must(pool.ExportBuffer(b)).Data)},
		loan: wire.Loan{ID: 1, Block: 1, Shape: []int{frameLen}, Strides: []int{4},
			Element: wire.Element{Name: "int32", Size: 4, Runs: []dtype.Run{{Kind: ctype.Int, Size: 4, Count: 1}}}},
		fences: must(shm.Sealed("test", ipc.FenceBytes)), poolFile: must(pool.Export()),
	}
	if !f.dev.IsCPU() {
		s.pool.Device = f.dev.Properties().UUID
	}
	return s
}

func (s *script) play(conn *net.UnixConn) {
	post(conn, must(wire.Encode(&s.hello)), s.fences)
	post(conn, must(wire.Encode(&s.pool)), s.poolFile)
	post(conn, slices.Concat(must(wire.Encode(&s.block)), must(wire.Encode(&s.loan))))
}

// post ignores a hang-up, which is how the other side answers some mistakes.
func post(conn *net.UnixConn, data []byte, files ...*os.File) {
	var fds []int
	for _, file := range slices.DeleteFunc(files, func(f *os.File) bool { return f == nil }) {
		defer file.Close()
		fds = append(fds, int(file.Fd()))
	}
	var rights []byte
	if fds != nil {
		rights = syscall.UnixRights(fds...)
	}
	_, _, _ = conn.WriteMsgUnix(data, rights, nil)
}

func TestPeerRefusesWrongDescriptors(t *testing.T) {
	f := setUp(t)
	pool, another := f.shareablePool(), f.shareablePool()
	b, elsewhere := f.frame(pool, 7), must(f.s.AllocFrom(another, cuda.Uint8, 8))
	f.ok(f.s.Sync())
	swap := func(file **os.File, with *os.File) { f.ok((*file).Close()); *file = with }
	type mistake struct {
		want  string
		spoil func(s *script)
	}
	mistakes := []mistake{
		{"does not lie in", func(s *script) { s.loan.Shape[0]++ }},
		{"does not lie in", func(s *script) { s.loan.Offset = 4 }},
		{"does not lie in", func(s *script) { s.loan.Strides[0] = -4 }},
		{"is said to have", func(s *script) { s.block.Bytes, s.loan.Shape[0] = 1<<30, 1<<28 }},
		{"not of a live allocation", func(s *script) { s.block.Descriptor = driver.Descriptor{} }},
		{"not of a live allocation", func(s *script) { swap(&s.poolFile, must(another.Export())) }},
		{"the handle is not of", func(s *script) { swap(&s.poolFile, must(shm.Sealed("test", 4096))) }},
		{"kind that was claimed", func(s *script) { s.pool.Kind, s.loan.Kind = driver.Pinned, driver.Pinned }},
		{"another kind", func(s *script) { s.loan.Kind = driver.Pinned }},
		{"lie inside it", func(s *script) { s.loan.Element.Runs[0].Count = 2 }},
		{"never announced", func(s *script) { s.loan.Block = 2 }},
		{"before its pool", func(s *script) { s.block.Pool[0]++ }},
		{"steps ahead", func(s *script) { s.loan.Ready = wire.Fence{Slot: 1, Value: 5} }},
		{"without its file", func(s *script) { swap(&s.poolFile, nil) }},
		{"not sealed", func(s *script) { swap(&s.fences, must(shm.File("test"))) }},
		{"should have", func(s *script) { swap(&s.fences, must(shm.Sealed("test", 4096))) }},
	}
	receive := func(i int, spoil func(*script)) (values []int32, err error) {
		ours, theirs := socketPair(t, "unix")
		peer, s := must(cuda.NewPeer(ours)), newScript(f, pool, b)
		s.pool.ID[1], s.block.Pool[1] = byte(i), byte(i)
		defer func() { f.ok(cuda.Close(peer, theirs)) }()
		spoil(s)
		s.play(theirs)
		got, err := peer.Receive(patiently(t), f.s)
		if err != nil {
			return nil, err
		}
		defer got.Close()
		return cuda.ToSlice[int32](f.s, got)
	}
	assert.Equal(t, repeat[int32](7, frameLen), must(receive(0, func(*script) {})))
	makeEach := func() {
		for i, m := range mistakes {
			_, err := receive(i+1, m.spoil)
			require.ErrorIs(t, err, cuda.ErrInvalid, "mistake %d", i)
			require.ErrorContains(t, err, m.want, "mistake %d", i)
		}
	}
	makeEach() // what the driver opens once for the process is no leak
	before := ownUsage()
	makeEach()
	makeEach()
	requireFlat(t, before, ownUsage)
	f.ok(b.Close(), elsewhere.Close(), f.dev.Err())
}

func TestPeerRefusesForeignData(t *testing.T) {
	s := testDevice(t).Stream()
	hello := must(wire.Encode(&wire.Hello{}))
	changed := func(at int, value uint16) []byte {
		data := slices.Clone(hello)
		binary.LittleEndian.PutUint16(data[at:], value)
		return data
	}
	fences := func() *os.File { return must(shm.Sealed("test", ipc.FenceBytes)) }
	for want, data := range map[string][]byte{
		"not this library's": []byte("GET / HTTP/1.1\r\n\r\n"),
		"speaks version 2":   changed(4, 2),
		"claims":             changed(10, 1),
		"checksum":           changed(16, 1),
		"must come first":    must(wire.Encode(&wire.Goodbye{})),
		"is not outstanding": slices.Concat(hello, must(wire.Encode(&wire.Return{Loan: 1}))),
		"no message asked":   hello,
		io.EOF.Error():       hello[:len(hello)-1],
	} {
		ours, theirs := socketPair(t, "unix")
		peer, files := must(cuda.NewPeer(ours)), []*os.File{fences()}
		if want == "no message asked" {
			files = append(files, fences())
		}
		post(theirs, data, files...)
		require.NoError(t, theirs.CloseWrite())
		_, err := peer.Receive(patiently(t), s)
		require.ErrorContains(t, err, want)
		require.NoError(t, cuda.Close(peer, theirs))
	}
	datagrams := must(net.ListenUnixgram("unixgram", &net.UnixAddr{Name: socketPath(t)}))
	defer datagrams.Close()
	for _, conn := range []*net.UnixConn{nil, {}, datagrams} {
		_, err := cuda.NewPeer(conn)
		require.ErrorIs(t, err, cuda.ErrInvalid)
	}
}

func TestPeerAdmitsOnlyAllowedUsers(t *testing.T) {
	const nobody = 65534
	if os.Geteuid() != 0 {
		t.Skip("only root can act as another user")
	}
	if !inChild(t) {
		return
	}
	path := fmt.Sprint("@gocuda-test-", os.Getpid())
	// A socket remembers who connected it.
	dialAsNobody := func() *net.UnixConn {
		if err := syscall.Seteuid(nobody); err != nil {
			t.Skip(err)
		}
		defer func() { require.NoError(t, syscall.Seteuid(0)) }()
		conn := must(net.DialUnix("unix", nil, &net.UnixAddr{Name: path}))
		_, err := cuda.NewPeer(conn)
		require.ErrorIs(t, err, fs.ErrPermission, "the listener is root's")
		return conn
	}
	strict := must(cuda.ListenPeers(path, nil))
	stranger := dialAsNobody()
	_, err := strict.Accept(briefly(t))
	require.Error(t, err)
	assert.Empty(t, must(io.ReadAll(stranger)))
	require.NoError(t, cuda.Close(strict, stranger))

	open := must(cuda.ListenPeers(path, &cuda.PeerOptions{AllowUsers: []int{nobody}}))
	guest := dialAsNobody()
	require.NoError(t, cuda.Close(must(open.Accept(patiently(t))), open, guest))

	own := must(net.ListenUnix("unix", &net.UnixAddr{Name: path}))
	guest = dialAsNobody()
	conn := must(own.AcceptUnix())
	_, err = cuda.NewPeerWith(conn, nil)
	require.ErrorIs(t, err, fs.ErrPermission)
	require.NoError(t, cuda.Close(must(cuda.NewPeerWith(conn, &cuda.PeerOptions{AllowUsers: []int{nobody}})), own, guest))
}
