package ipc

import (
	"io"
	"sync"
)

// A Cache holds what each device has opened of one thing.
type Cache struct {
	cacheMu sync.Mutex
	entries map[any]Entry
	gone    bool
}

// An Entry is something that a device has opened.
type Entry interface {
	// Drop returns when the thing is released.
	Drop()
}

// Open returns the entry for key, and calls open the first time. It returns io.EOF once the Cache is closed.
func Open[T Entry](c *Cache, key any, open func() (T, error)) (entry T, err error) {
	c.cacheMu.Lock()
	defer c.cacheMu.Unlock()
	if c.gone {
		return entry, io.EOF
	}
	if known, ok := c.entries[key]; ok {
		return known.(T), nil
	}
	if entry, err = open(); err != nil {
		return entry, err
	}
	if c.entries == nil {
		c.entries = map[any]Entry{}
	}
	c.entries[key] = entry
	return entry, nil
}

func (c *Cache) closeAll() {
	c.cacheMu.Lock()
	entries := c.entries
	c.entries, c.gone = nil, true
	c.cacheMu.Unlock()
	for _, e := range entries {
		e.Drop()
	}
}
