package goroutine

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyTheGoroutineInsideSeesTheValue(t *testing.T) {
	var s Scope[string]
	current := func() string {
		value, inside := s.Current()
		assert.Equal(t, value != "", inside)
		return value
	}
	s.Run("outer", func() {
		s.Run("inner", func() { assert.Equal(t, "inner", current()) })
		assert.Equal(t, "outer", current())
		other := make(chan string)
		go func() { other <- current() }()
		assert.Empty(t, <-other)
	})
	assert.Empty(t, current())
}
