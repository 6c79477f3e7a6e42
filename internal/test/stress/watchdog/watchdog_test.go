package watchdog_test

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/test/stress/watchdog"
)

func TestAHangIsReportedWithItsStack(t *testing.T) {
	dog := &watchdog.Dog{Patience: 10 * time.Millisecond}
	err := dog.Run(func() error {
		dog.NewTask().Begin("reading")
		<-t.Context().Done()
		return nil
	})
	require.ErrorContains(t, err, `"reading" has hung`)
	require.ErrorContains(t, err, "TestAHangIsReportedWithItsStack.func1")
}

func TestARestingTaskNeverHangs(t *testing.T) {
	dog := &watchdog.Dog{Patience: 10 * time.Millisecond}
	task := dog.NewTask()
	task.Begin("reading")
	task.Rest()
	require.ErrorIs(t, dog.Run(func() error {
		time.Sleep(5 * dog.Patience)
		return io.EOF
	}), io.EOF)
}
