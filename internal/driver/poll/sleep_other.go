//go:build !linux

package poll

import "time"

func sleep(d time.Duration) { time.Sleep(d) }
