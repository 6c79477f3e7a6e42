package race

import "sync"

// streams gives each of the driver's streams one timeline, however many objects wrap it.
type streams struct {
	mu       sync.Mutex
	byHandle map[uintptr]*stream
}

type stream struct {
	*Timeline
	opened int
	// producer is set by Producer, and keeps the timeline for ever, as an array can name the stream at any time.
	producer bool
}

// OpenStream returns the timeline of the stream with this handle, which lasts until CloseStream has been called as
// many times. The first name is the one that it keeps.
func (d *Detector) OpenStream(handle uintptr, name string) *Timeline {
	return d.stream(handle, name, func(s *stream) { s.opened++ })
}

// Producer returns the timeline of a stream that another library's array names.
func (d *Detector) Producer(handle uintptr) *Timeline {
	return d.stream(handle, "an array's stream", func(s *stream) { s.producer = true })
}

func (d *Detector) stream(handle uintptr, name string, keep func(*stream)) *Timeline {
	all := &d.streams
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byHandle == nil {
		all.byHandle = map[uintptr]*stream{}
	}
	if all.byHandle[handle] == nil {
		all.byHandle[handle] = &stream{Timeline: d.NewTimeline(name)}
	}
	keep(all.byHandle[handle])
	return all.byHandle[handle].Timeline
}

// CloseStream undoes one OpenStream.
func (d *Detector) CloseStream(handle uintptr) {
	all := &d.streams
	all.mu.Lock()
	defer all.mu.Unlock()
	s := all.byHandle[handle]
	if s.opened--; s.opened == 0 && !s.producer {
		s.Close()
		delete(all.byHandle, handle)
	}
}
