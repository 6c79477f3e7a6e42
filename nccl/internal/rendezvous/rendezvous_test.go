package rendezvous

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/test/ranktest"
)

const secret, payload = "open sesame", "the payload"

type outcome struct {
	*Session
	err error
}

func config(t *testing.T, size int) Config {
	return Config{Size: size, Address: ranktest.FreeAddress(t), Secret: secret, Job: "job"}
}

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func begin(ctx context.Context, cfg Config, rank int) <-chan outcome {
	cfg.Rank = rank
	result := make(chan outcome, 1)
	go func() {
		s, err := Meet(ctx, cfg, func() ([]byte, error) { return []byte(payload), nil })
		result <- outcome{s, err}
	}()
	return result
}

func met(t *testing.T, result <-chan outcome) *Session {
	t.Helper()
	o := <-result
	require.NoError(t, o.err)
	t.Cleanup(func() { o.Leave(nil) })
	require.Equal(t, payload, string(o.Payload))
	return o.Session
}

// meetAll starts rank 0 last.
func meetAll(t *testing.T, cfg Config) []*Session {
	ctx, results, sessions := within(t, time.Minute), make([]<-chan outcome, cfg.Size), make([]*Session, cfg.Size)
	for rank := cfg.Size - 1; rank >= 0; rank-- {
		results[rank] = begin(ctx, cfg, rank)
	}
	for rank := range sessions {
		sessions[rank] = met(t, results[rank])
	}
	return sessions
}

func lost(s *Session) error {
	select {
	case <-s.Lost().Done():
	case <-time.After(time.Minute):
	}
	return context.Cause(s.Lost())
}

func TestMeetTwiceAtOneAddress(t *testing.T) {
	cfg := config(t, 16)
	meetAll(t, cfg)
	meetAll(t, cfg)
}

func TestLeaving(t *testing.T) {
	s := meetAll(t, config(t, 4))
	s[1].Leave(nil)
	time.Sleep(20 * time.Millisecond)
	require.NoError(t, s[0].Lost().Err())

	s[2].channels[0].conn.Close()
	require.ErrorContains(t, lost(s[0]), "rank 2 died")
	s[0].Leave(errors.Join(lost(s[0]), errors.New(string(bytes.Repeat([]byte{'<'}, 1<<17)))))
	require.ErrorContains(t, lost(s[3]), "rank 0 reports: rank 2 died")
	require.NoError(t, s[1].Lost().Err())
}

func TestRankZeroDies(t *testing.T) {
	s := meetAll(t, config(t, 2))
	s[0].channels[0].conn.Close()
	require.ErrorContains(t, lost(s[1]), "rank 0 died")
}

func TestAbsentRanks(t *testing.T) {
	cfg := config(t, 20)
	err := (<-begin(within(t, 20*time.Millisecond), cfg, 1)).err
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.ErrorContains(t, err, "rank 0 never listened")

	err = (<-begin(within(t, 20*time.Millisecond), cfg, 0)).err
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.ErrorContains(t, err, "15, 16, and 3 more never came")

	cfg.Size = 4
	client, host := begin(within(t, time.Minute), cfg, 2), begin(within(t, time.Second), cfg, 0)
	require.ErrorContains(t, (<-host).err, "rank 1, 3 never came")
	require.ErrorContains(t, (<-client).err, "rank 0 gave up: of 4 ranks, rank 1, 3 never came")
}

func TestOthersDoNotDisturb(t *testing.T) {
	cfg, ctx := config(t, 3), within(t, time.Minute)
	host := begin(ctx, cfg, 0)
	for _, text := range []string{"", "GET /health HTTP/1.1\r\nHost: localhost\r\nAccept: text/plain\r\n\r\n"} {
		conn, err := dial(ctx, cfg.Address)
		require.NoError(t, err)
		defer conn.Close()
		_, err = io.WriteString(conn, text)
		require.NoError(t, err)
	}
	for _, wrong := range []Config{{Secret: "other", Job: cfg.Job}, {Job: cfg.Job}, {Secret: secret, Job: "other"}} {
		wrong.Size, wrong.Address = cfg.Size, cfg.Address
		err := (<-begin(ctx, wrong, 1)).err
		require.ErrorIs(t, err, cuda.ErrInvalid)
		require.ErrorIs(t, err, errWrongKey)
	}
	// A rank that gave up can come again.
	require.ErrorIs(t, (<-begin(within(t, 50*time.Millisecond), cfg, 1)).err, context.DeadlineExceeded)
	time.Sleep(200 * time.Millisecond)
	one, two := begin(ctx, cfg, 1), begin(ctx, cfg, 2)
	met(t, host)
	met(t, one)
	met(t, two)
}

func TestRanksThatDisagree(t *testing.T) {
	cfg, ctx := config(t, 3), within(t, time.Minute)
	for _, result := range []<-chan outcome{begin(ctx, cfg, 0), begin(ctx, cfg, 1), begin(ctx, cfg, 1)} {
		require.ErrorContains(t, (<-result).err, "two processes came as rank 1")
	}
	other := cfg
	other.Size = 2
	for _, result := range []<-chan outcome{begin(ctx, cfg, 0), begin(ctx, other, 1)} {
		require.ErrorContains(t, (<-result).err, "rank 1 of 2, but rank 0 has a size of 3")
	}
}

func TestPayloadFails(t *testing.T) {
	cfg, ctx, cause := config(t, 2), within(t, time.Minute), errors.New("mine")
	client := begin(ctx, cfg, 1)
	_, err := Meet(ctx, cfg, func() ([]byte, error) { return nil, cause })
	require.ErrorIs(t, err, cause)
	require.ErrorContains(t, (<-client).err, "rank 0 gave up: mine")
}

func TestListensOnlyWhereTold(t *testing.T) {
	for _, address := range []string{"", "node1", "node1:0", "node1:65536", "node1:http", ":29400", "0.0.0.0:29400", "[::]:29400"} {
		require.ErrorIs(t, checkAddress(address), cuda.ErrInvalid, address)
	}
	cfg, ctx := config(t, 2), within(t, time.Minute)
	host := begin(ctx, cfg, 0)
	conn, err := dial(ctx, cfg.Address)
	require.NoError(t, err)
	require.NoError(t, conn.Close())
	require.ErrorContains(t, (<-begin(ctx, cfg, 0)).err, "must be a free port")

	// The port is still free at another loopback address, on systems that have one.
	if probe, err := net.Listen("tcp", "127.0.0.2:0"); err == nil {
		require.NoError(t, probe.Close())
		_, port, _ := net.SplitHostPort(cfg.Address)
		beside, err := net.Listen("tcp", "127.0.0.2:"+port)
		require.NoError(t, err)
		require.NoError(t, beside.Close())
	}
	met(t, begin(ctx, cfg, 1))
	met(t, host)
}
