"""What the example notebooks do not show."""

from session import Session, verify

SETUP = """
import ("bytes"; "errors"; "fmt"; "log"; "os"; "time"; "github.com/gocudacore/cuda")
func check(err error) { if err != nil { panic(err) } }
var printed bytes.Buffer
dev, err := cuda.OpenDefault(&cuda.DeviceOptions{MemoryLimit: 64 << 20, Output: &printed})
check(err)
s := dev.Stream()
prog, err := dev.Compile(`
struct Body { double mass; float at[3]; char kind; };
__global__ void grow(Body by, Body *bodies) { bodies[threadIdx.x].mass += by.mass + by.at[2] + by.kind; }
__global__ void count(int *left, int *passes) { --*left, ++*passes; }
__global__ void say(long long n, float x, bool b) { printf("%lld %.1f %d", n, x, (int)b); }
__global__ void crash(int *p) { *p = 1; }`, nil)
check(err)
func launch(s *cuda.Stream, name string, threads int, args ...interface{}) error {
    k, err := prog.Kernel(name)
    check(err)
    return s.Launch(k, cuda.LaunchConfig{Grid: cuda.Dim3{X: 1}, Block: cuda.Dim3{X: threads}}, args...)
}
"""


def imports(packages):
    with Session() as session:
        # Under other names, as two packages may share one.
        names = "\n".join(f'p{i} "{path}"' for i, path in enumerate(packages))
        outputs = session.run(f"import (\n{names}\n)")
        assert not outputs, f"importing every package put out {outputs}"
        session.expect('import "github.com/gocudacore/cuda/nothing"', "cuda/nothing")
        session.expect('import "github.com/gocudacore/cuda"\ncuda.Float32', "^float32$")


def features():
    with Session() as session:
        session.expect(SETUP)
        for check in (arguments, callbacks, repetition, mistakes, fault):
            check(session)


def arguments(session):
    session.expect("""
        type Body struct { mass float64; at [3]float32; kind int8 }
        bodies, err := s.Upload([]Body{{mass: 1}, {mass: 2}})
        check(err)
        check(launch(s, "grow", 2, Body{100, [3]float32{0, 0, 20}, 3}, bodies))
        bodies""", r"\{mass:124 at:\[0 0 0\] kind:0\} \{mass:125 ")
    session.expect("""
        type Thin struct { mass float32 }
        launch(s, "grow", 1, Thin{}, bodies)""", "^cuda: Launch: kernel grow, argument 0")
    session.expect("""
        check(launch(s, "say", 1, 1<<40, 2, true))
        check(s.Sync())
        printed.String()""", r"^1099511627776 2\.0 1$")
    session.expect("interface{}(bodies)", "mass:124")


def callbacks(session):
    session.expect("""
        left, _ := s.Upload([]int32{5})
        passes, _ := s.Upload([]int32{0})
        calls := 0
        graph, err := dev.Capture(func(s *cuda.Stream) error {
            check(s.While(left, func(s *cuda.Stream) error { return launch(s, "count", 1, left, passes) }))
            return s.Call(nil, nil, func() error { calls++; return nil })
        })
        check(err)
        check(s.LaunchGraph(graph))
        check(s.LaunchGraph(graph))
        got, err := s.Download(passes)
        check(err)
        check(s.Sync())
        fmt.Sprint(got, calls)""", r"^\[5\] 2$")
    session.expect("graph", "while body count")
    session.expect("""
        check(s.Call(nil, nil, func() error { panic("in a callback") }))
        s.Sync()""", "^cuda: .*in a callback")


def repetition(session):
    # 8 GiB in all, through a limit of 64 MiB, with no Close.
    for _ in range(1000):
        session.expect("big, err := s.Alloc(cuda.Float32, 2<<20)\ncheck(err)")
    session.expect("big.Len()", "^2097152$")


def mistakes(session):
    for code, pattern in [
        ("var none *cuda.Buffer\nnone", "no buffer"),
        ("big.Close()\nbig", "the Buffer is closed"),
        ("s.Alloc(cuda.Float32, -1)", "^cuda: Alloc"),
        ("s.Alloc(cuda.Float32, 1<<40)", "^cuda: Alloc"),
        ("undefinedName", "undefined identifier"),
        ("var m map[int]int\nm[0] = 1", "nil map"),
        ('go func() { panic("aside") }()\ntime.Sleep(200 * time.Millisecond)', "panic in a goroutine: aside"),
        ("func endless(n int) int { return endless(n+1) + 1 }\nendless(0)", "nested more than"),
        ('log.Fatal("pasted")', "pasted"),
        ("os.Exit(3)", r"os\.Exit\(3\)"),
    ]:
        session.expect(code, pattern)
    session.expect('fmt.Println("looping")\nfor i := 0; ; i++ {}', "interrupt", interrupt_on="looping")
    session.expect("passes", "int32.* 0 5$")


def fault(session):
    crash = 'check(launch(s, "crash", 1, cuda.Ptr(256)))\ns.Sync()'
    on_cpu = session.run("dev.IsCPU()")[0]["data"]["text/plain"] == "true"
    verify(crash, session.run(crash), ["^cuda: .*kernel crash" if on_cpu else "^cuda: .*restart the kernel"])
    session.expect("errors.Is(dev.Err(), cuda.ErrDeviceLost)", "^true$")
