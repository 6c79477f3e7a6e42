package thread

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestADisposableThreadStaysAndIsNotUsedAgain(t *testing.T) {
	used := map[int]bool{}
	for range 20 {
		Disposable(func() {
			first := syscall.Gettid()
			time.Sleep(100 * time.Microsecond)
			assert.Equal(t, first, syscall.Gettid())
			assert.False(t, used[first])
			used[first] = true
		})
	}
}
