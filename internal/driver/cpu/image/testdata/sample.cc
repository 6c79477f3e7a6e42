// The shape of what package rewrite makes of a source, but small enough to fuzz.

struct Pair { int a; float b; };
int imported(int);
extern __thread int dynamic[];
int counts[3] = {1, 2, 3};
int *cursor = counts + 1;
char __gocuda_room[8192]; // stands for what Object.Padded adds

static inline int twice(int n) { return 2 * imported(n); }

void k(int *out, Pair p) {
    static thread_local __attribute__((used)) int tile[4];
    asm volatile("__gocuda_bounds_64_:");
    *out = twice(p.a) + tile[*cursor]++ + dynamic[0];
}

static void call(void (*f)(int *, Pair), char *args) { f(*(int **)args, *(Pair *)(args + 8)); }

struct kernel { decltype(&k) function; decltype(&call) thunk; long count; unsigned slots[3][3]; };
struct variable { void *address, *thunk; long count; };
static constexpr kernel __gocuda_entry_0_ __attribute__((used)) = {k, call, 2, {{0, 8, 8}, {8, 8, 4}}};
static constexpr variable __gocuda_name_0_ __attribute__((used)) = {counts};

int late = imported(0);
