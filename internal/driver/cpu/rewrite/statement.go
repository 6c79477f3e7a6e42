package rewrite

import (
	"fmt"
	"strings"
)

// shared makes a __shared__ variable thread-local, since an OS thread runs one block at a time. An extern one
// stays undefined, and the loader binds every undefined thread-local name to the block's dynamic memory.
func (t *translator) shared(marker int) {
	start, end := t.statementAround(marker)
	storage := "static thread_local __attribute__((used))"
	for i := start; i < end; i = t.next(i) {
		if t.is(i, "extern") {
			storage = "extern __thread"
		}
		if t.is(i, "extern", "static", "__shared__") {
			t.replaced[i] = ""
		}
	}
	if t.is(start, "extern") && t.isKind(start+1, literal) {
		t.replaced[start+1] = ""
	}
	at := marker
	if star := t.find(start, marker, "*"); star > start {
		at = star - 1
		storage = t.tokens[at].text + " " + storage
	}
	t.replaced[at] = storage
	t.alignasToAttribute(start, end)
}

// statementAround bounds the declaration that holds token i. It may miss a struct's definition at its start.
func (t *translator) statementAround(i int) (start, end int) {
	for start = i; start > 0 && !t.is(start-1, ";", "{", "}", "(", "[", ":"); start-- {
		if t.is(start-1, ")", "]") {
			start = t.tokens[start-1].partner + 1
		}
	}
	for end = i; end < len(t.tokens) && !t.is(end, ";", "}", ")", "]"); {
		end = t.next(end)
	}
	return start, end
}

// alignasToAttribute lets alignas stand among the specifiers that replace CUDA's qualifiers.
func (t *translator) alignasToAttribute(start, end int) {
	for i := start; i < end; i = t.next(i) {
		if t.is(i, "alignas") && t.is(i+1, "(") {
			t.replaced[i] = "__attribute__((aligned("
			t.replaced[i+1] = "::__gocuda::alignment<"
			t.replaced[t.tokens[i+1].partner] = ">())))"
		}
	}
}

// forceInline avoids saying inline twice.
func (t *translator) forceInline(marker int) {
	t.replaced[marker] = "inline"
	for _, step := range []int{-1, 1} {
		for i := marker + step; t.isKind(i, word); i += step {
			if t.is(i, "inline", "__inline", "__inline__") {
				t.replaced[marker] = ""
			}
		}
	}
}

// assembly replaces an asm statement. One with no instructions is only a barrier to the optimiser.
func (t *translator) assembly(start int) {
	open := start + 1
	for t.is(open, "volatile", "__volatile", "__volatile__", "inline") {
		open++
	}
	if !t.is(open, "(") || t.inLibrary(start) {
		return
	}
	t.erase(start, t.next(open))
	for i := open + 1; t.isKind(i, literal); i++ {
		if strings.Trim(t.tokens[i].text, `" `) != "" {
			t.replaced[start] = t.unsupported(start, "inline PTX")
			return
		}
	}
	t.replaced[start] = `__asm__ volatile("" ::: "memory")`
}

// launch replaces a statement such as child<<<1, 32>>>(x).
func (t *translator) launch(marker int) {
	if t.is(marker-1, "operator") {
		return
	}
	start, end := t.statementAround(marker)
	// Keep what the statement is the body of.
	for i := start; i < marker; i = t.next(i) {
		if t.is(i, "else", "do") {
			start = i + 1
		} else if t.is(i, "if", "for", "while", "constexpr") && t.is(i+1, "(") {
			start = t.next(i + 1)
		}
	}
	t.erase(start, end)
	t.replaced[start] = t.unsupported(marker, "a kernel launch in device code (dynamic parallelism)")
}

func (t *translator) unsupported(i int, name string) string {
	t.result.Unsupported = append(t.result.Unsupported, Construct{Position: t.tokens[i].Position, Name: name})
	return fmt.Sprintf("::__gocuda::unsupported<%d>()", len(t.result.Unsupported)-1)
}
