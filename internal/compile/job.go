package compile

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/gocudacore/cuda/internal/compile/diskcache"
	"github.com/gocudacore/cuda/internal/compile/nvrtc"
	"github.com/gocudacore/cuda/internal/compile/source"
	"github.com/gocudacore/cuda/internal/sys/dynlib"
	"github.com/gocudacore/cuda/internal/sys/locate"
)

// revision is part of every key. Raise it when the same input would give another result: new options for NVRTC,
// or a change to how signatures are read.
const revision = "7"

// A job is a prepared request.
type job struct {
	unit          *source.Unit
	target        target
	driverVersion int
	noCache       bool
	checkOnly     bool

	// headerDirs hold NVIDIA's headers.
	headerDirs []string
	// relativeIncludes says that one of them includes another by a path relative to itself.
	relativeIncludes bool
	key              diskcache.Key
}

// shared takes the result from the cache, which needs no NVRTC loaded, or from the same job if it is under way.
func (j job) shared(ctx context.Context) (*result, error) {
	if err := checkFlags(j.unit.Flags); err != nil {
		return nil, err
	}
	library, release, err := locate.Find(locate.NVRTC, j.driverVersion)
	if err != nil || !dynlib.Supported {
		_, err = nvrtc.Open(j.driverVersion)
		return nil, err
	}
	if j.needsToolkit() {
		j.headerDirs = locate.Headers(library, release)
	}
	j.key = j.unit.Key(append([]string{revision, standInDigest(), library, diskcache.Stamp(library),
		fmt.Sprint(j.target, j.checkOnly), j.recordedDir()}, j.headerDirs...)...)

	if j.noCache || hasSideEffects(j.unit.Flags) {
		return buildAlone(ctx, j.build)
	}
	cache := diskcache.Default()
	if res, ok := j.load(cache); ok {
		return res, nil
	}
	return buildShared(ctx, j.key, func(ctx context.Context) (*result, error) { return j.buildAndCache(ctx, cache) })
}

func (j job) buildAndCache(ctx context.Context, cache diskcache.Cache) (*result, error) {
	// Another compilation may have filled the cache since shared looked in it.
	if res, ok := j.load(cache); ok {
		return res, nil
	}
	res, err := j.build(ctx)
	if err == nil && !res.untracked {
		if entry, err := res.encode(); err == nil {
			cache.Put(j.key, entry)
		}
	}
	return res, err
}

func (j job) load(cache diskcache.Cache) (*result, bool) {
	entry, ok := cache.Get(j.key)
	if !ok {
		return nil, false
	}
	r, ok := decodeResult(entry)
	return r, ok && (r.code == nil) == j.checkOnly && r.current()
}

// recordedDir is the working directory where line information will hold it, as the place of the source.
func (j job) recordedDir() string {
	if !hasFlag(j.unit.Flags, lineFlags...) {
		return ""
	}
	dir, _ := os.Getwd() // Without one, the compiler records none either.
	return dir
}

// needsToolkit says whether the source may include a header that is neither the user's nor ours.
func (j job) needsToolkit() bool {
	return j.unit.Open || slices.ContainsFunc(j.unit.External, func(name string) bool { return !isStandIn(name) })
}

// toolkitDirs are the directories of NVIDIA's headers that the user named.
func (j job) toolkitDirs() []string {
	var dirs []string
	for _, dir := range j.unit.IncludeDirs {
		if source.IsToolkitDir(dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}
