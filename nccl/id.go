package nccl

import (
	"crypto/rand"
	"encoding/hex"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/nccl/internal/libnccl"
)

// An ID names a communicator that is being made. It is NCCL's ncclUniqueId, so ranks in other languages can share it.
// It serves once, and admits whoever holds it.
type ID [128]byte

// NewID starts NCCL's listener in this process, on the interface that NCCL_SOCKET_IFNAME selects, and returns its
// ID. For the CPU device it starts nothing.
func NewID(dev *cuda.Device) (ID, error) {
	id, err := newID(dev)
	return id, failed("NewID", err)
}

func newID(dev *cuda.Device) (id ID, err error) {
	if err := dev.Err(); err != nil {
		return id, err
	}
	if dev.IsCPU() {
		rand.Read(id[:])
		return id, nil
	}
	if _, err := libnccl.Open(); err != nil {
		return id, err
	}
	made, err := libnccl.NewID()
	return ID(made), err
}

// MarshalText returns the ID in hexadecimal.
func (id ID) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, id[:]), nil }

// UnmarshalText reads what MarshalText wrote.
func (id *ID) UnmarshalText(text []byte) error {
	decoded, err := hex.AppendDecode(nil, text)
	if id == nil || err != nil || len(decoded) != len(id) {
		return failed("ID.UnmarshalText", errclass.Invalid("it takes an ID and %d hexadecimal digits; these %d bytes are not that", 2*len(id), len(text)))
	}
	*id = ID(decoded)
	return nil
}
