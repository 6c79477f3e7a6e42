package fft

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOpenPlansLeaveTheCacheItsRoom(t *testing.T) {
	var cache planCache
	use := func(batch int) *nativePlan {
		plan := &nativePlan{key: planKey{batch: batch}, users: 1}
		cache.plans = append(cache.plans, plan)
		return plan
	}
	for i := range 2 * maxPlans {
		use(1000 + i)
	}
	for i := range maxPlans {
		assert.Nil(t, cache.leave(use(1+i), false))
	}
	assert.Nil(t, cache.leave(cache.find(planKey{batch: 1}), false))
	oldest := cache.plans[2*maxPlans]
	assert.Equal(t, 2, oldest.key.batch)
	assert.Same(t, oldest, cache.leave(use(99), false))
	assert.Nil(t, cache.find(planKey{batch: 2}))

	own := cache.plans[0]
	assert.Same(t, own, cache.leave(own, true))
	cache.captured = true
	assert.Nil(t, cache.leave(use(100), true), "a capture's plans stay")
}
