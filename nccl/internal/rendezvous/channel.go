package rendezvous

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	greeting = "gocuda rendezvous 1\n"
	saltSize = 32
	// maxReason keeps a message within its 16-bit length, however it is escaped.
	maxReason = 4096
	// exchangeTimeout bounds each read or write that the other side should answer at once.
	exchangeTimeout = 10 * time.Second
)

var (
	errStranger = errors.New("it does not speak this protocol")
	errWrongKey = errors.New("it has another secret, or belongs to another job")
)

// A channel carries sealed messages. Its keys come from the secret, the job's name and a fresh salt from each
// side, so neither the secret nor the payload can be read on the wire, and nothing can be replayed.
type channel struct {
	conn     net.Conn
	in, out  cipher.AEAD
	received uint64

	sendMu sync.Mutex
	sent   uint64
}

// A message is a rank's introduction, then rank 0's payload, and last a goodbye or a failure from either.
type message struct {
	Rank, Size int    `json:",omitempty"`
	Payload    []byte `json:",omitempty"`
	Goodbye    bool   `json:",omitempty"`
	Failure    string `json:",omitempty"`
}

func lastMessage(failure error) message {
	if failure == nil {
		return message{Goodbye: true}
	}
	reason := failure.Error()
	return message{Failure: strings.ToValidUTF8(reason[:min(len(reason), maxReason)], "")}
}

func newChannel(conn net.Conn, cfg Config, host bool) (*channel, error) {
	ours := append([]byte(greeting), make([]byte, saltSize)...)
	theirs := make([]byte, len(ours))
	rand.Read(ours[len(greeting):])
	if _, err := conn.Write(ours); err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(conn, theirs); err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(theirs, []byte(greeting)) {
		return nil, errStranger
	}
	salt, from, to := slices.Concat(ours, theirs), "guest ", "host "
	if !host {
		salt, from, to = slices.Concat(theirs, ours), to, from
	}
	in, inErr := newCipher(cfg.Secret, salt, from+cfg.Job)
	out, outErr := newCipher(cfg.Secret, salt, to+cfg.Job)
	return &channel{conn: conn, in: in, out: out}, errors.Join(inErr, outErr)
}

func newCipher(secret string, salt []byte, purpose string) (cipher.AEAD, error) {
	key, err := hkdf.Key(sha256.New, []byte(secret), salt, purpose, 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCM(block)
}

func (c *channel) send(m message) error {
	plain, err := json.Marshal(m)
	if err != nil {
		return err
	}
	c.sendMu.Lock()
	defer c.sendMu.Unlock()
	frame := binary.BigEndian.AppendUint16(nil, uint16(len(plain)+c.out.Overhead()))
	frame = c.out.Seal(frame, nonce(&c.sent), plain, nil)
	if err := c.conn.SetWriteDeadline(time.Now().Add(exchangeTimeout)); err != nil {
		return err
	}
	_, err = c.conn.Write(frame)
	return err
}

func (c *channel) receive() (m message, err error) {
	var length [2]byte
	if _, err := io.ReadFull(c.conn, length[:]); err != nil {
		return m, err
	}
	sealed := make([]byte, binary.BigEndian.Uint16(length[:]))
	if _, err := io.ReadFull(c.conn, sealed); err != nil {
		return m, err
	}
	plain, err := c.in.Open(nil, nonce(&c.received), sealed, nil)
	if err != nil {
		return m, errWrongKey
	}
	err = json.Unmarshal(plain, &m)
	return m, err
}

// end sends a last message. If that fails, the other side is gone, or will see the connection close.
func (c *channel) end(failure error) {
	_ = c.send(lastMessage(failure))
	c.conn.Close()
}

func nonce(sequence *uint64) []byte {
	*sequence++
	return binary.BigEndian.AppendUint64(make([]byte, 4), *sequence)
}

// closeWhenDone unblocks conn's calls if ctx ends before stop is called.
func closeWhenDone(ctx context.Context, conn io.Closer) (stop func() bool) {
	return context.AfterFunc(ctx, func() { conn.Close() })
}
