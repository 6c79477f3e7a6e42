package rendezvous

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/test/fuzztest"
)

// A script is a connection whose other side has said everything already.
type script struct {
	net.Conn
	heard bytes.Buffer
}

func (s *script) Read(p []byte) (int, error)     { return s.heard.Read(p) }
func (*script) Write(p []byte) (int, error)      { return len(p), nil }
func (*script) SetDeadline(time.Time) error      { return nil }
func (*script) SetWriteDeadline(time.Time) error { return nil }
func (*script) Close() error                     { return nil }

// FuzzStranger checks that no bytes get in without the secret.
func FuzzStranger(f *testing.F) {
	f.Add([]byte("GET / HTTP/1.1\r\n"))
	f.Add(slices.Concat([]byte(greeting), make([]byte, saltSize), []byte{0, 20}, make([]byte, 20)))
	f.Fuzz(func(t *testing.T, data []byte) {
		conn := new(script)
		conn.heard.Write(data)
		fuzztest.Bounded(t, len(data), func() {
			_, err := (&meeting{Config: Config{Size: 2, Secret: secret}}).identify(conn)
			require.Error(t, err)
		})
	})
}

// FuzzMessage seals any text as a rank that has the secret would.
func FuzzMessage(f *testing.F) {
	f.Add([]byte(`{"Rank":1,"Size":4}`))
	f.Add([]byte(`{"Payload":"AAEC","Goodbye":true,"Failure":"<\u0001"}`))
	key, err := newCipher(secret, nil, "")
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, plain []byte) {
		plain = plain[:min(len(plain), math.MaxUint16-key.Overhead())]
		conn := new(script)
		conn.heard.Write(key.Seal(binary.BigEndian.AppendUint16(nil, uint16(len(plain)+key.Overhead())), nonce(new(uint64)), plain, nil))
		c := &channel{conn: conn, in: key, out: key}
		var got message
		var err error
		fuzztest.Bounded(t, len(plain), func() { got, err = c.receive() })

		last, encodeErr := json.Marshal(lastMessage(errors.New(string(plain))))
		require.NoError(t, encodeErr)
		require.LessOrEqual(t, len(last)+key.Overhead(), math.MaxUint16, "any reason fits a frame")
		if err != nil {
			require.NotErrorIs(t, err, errWrongKey)
			return
		}
		over, end := context.WithCancel(t.Context())
		end()
		s := new(Session)
		s.lost, s.lose = context.WithCancelCause(t.Context())
		m := &meeting{Config: Config{Size: 4}, session: s, over: over, present: map[int]*client{}}
		err = m.admit(&client{channel: c, rank: got.Rank, size: got.Size})
		if require.Equal(t, got.Size == 4 && got.Rank >= 1 && got.Rank < 4, err == nil); err == nil {
			require.ErrorContains(t, lost(s), "died", "it said no more")
		}
	})
}
