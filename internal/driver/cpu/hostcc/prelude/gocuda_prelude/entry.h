// How a kernel is described to package image, and called from a block of arguments.
#pragma once

namespace __gocuda {

template <class T> struct param {
    typedef T stored;
};
template <class T> struct param<T &> {
    struct stored {
        T *p;
        operator T &() const { return *p; }
    };
};

template <size_t...> struct indices {};
template <size_t N, size_t... I> struct count_to : count_to<N - 1, N - 1, I...> {};
template <size_t... I> struct count_to<0, I...> { typedef indices<I...> type; };

constexpr size_t round_up(size_t n, size_t to) { return (n + to - 1) / to * to; }

// offset<I, 0, T...>::value is the place of the parameter numbered I.
template <size_t I, size_t At, class T, class... Rest> struct offset : offset<I - 1, round_up(At, alignof(T)) + sizeof(T), Rest...> {};
template <size_t At, class T, class... Rest> struct offset<0, At, T, Rest...> {
    static constexpr size_t value = round_up(At, alignof(T));
};

struct slot { unsigned offset, size, align; };

template <class Indices, class... A> struct kernel;
template <size_t... I, class... A> struct kernel<indices<I...>, A...> {
    void (*function)(A...);
    void (*thunk)(void (*)(A...), char *);
    size_t count;
    slot slots[sizeof...(A) + 1];

    __attribute__((no_sanitize("thread", "undefined"))) static void call(void (*f)(A...), char *args) {
        f(*(typename param<A>::stored *)(args + offset<I, 0, typename param<A>::stored...>::value)...);
    }
    static constexpr kernel of(void (*f)(A...)) {
        return {f, call, sizeof...(A),
                {{offset<I, 0, typename param<A>::stored...>::value, sizeof(typename param<A>::stored), alignof(typename param<A>::stored)}...}};
    }
};

template <class... A> constexpr kernel<typename count_to<sizeof...(A)>::type, A...> describe(void (*f)(A...)) {
    return kernel<typename count_to<sizeof...(A)>::type, A...>::of(f);
}

// A variable's entry is a kernel's with no thunk.
struct variable {
    const volatile void *address;
    void *thunk;
    size_t count;
};
constexpr variable describe(const volatile void *address) { return {address, nullptr, 0}; }

constexpr int max_threads(long threads, long = 0, long = 0) { return int(threads); }
template <int N> constexpr int constant = N;

// The operand of alignas, which may be a type or a number.
template <class T> constexpr size_t alignment() { return alignof(T); }
template <size_t N> constexpr size_t alignment() { return N; }

// Takes the place of what cannot run. It has no definition, so package image sees whether a kernel needs it.
template <int Site> void unsupported();

} // namespace __gocuda
