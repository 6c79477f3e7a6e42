package demangle

import (
	"math"
	"regexp"
	"sort"
	"strconv"
	"strings"

	itanium "github.com/ianlancetaylor/demangle"
)

const (
	maxLength = 1 << 17 // of a symbol, which bounds how deep the library recurses
	maxDepth  = 128     // of a tree
	maxGrowth = 256     // of a tree that is written out, for each byte of its symbol

	passesPerMember = 5
)

var (
	templateParam = regexp.MustCompile(`T(L\d+_)?\d*_`)
	qualifiers    = regexp.MustCompile(`([rVK]|D[xoOw]){8,}`)
	flatExpansion = regexp.MustCompile(`Dp[PRKO]{0,4}T\d*_`)
)

// affordable returns as much of symbol as the library can read quickly. The library has no limit of its own and cannot
// be interrupted, and a symbol of 300 bytes can keep it busy until memory runs out.
func affordable(symbol string) string {
	symbol = symbol[:min(len(symbol), maxLength)]
	// "ST_" and "THRUST_" only look like template parameters. Where that matters, the library is given the text up to
	// each T, and its error tells whether that ends within a substitution or an identifier.
	copiesFrom, probes := len(symbol), 8*budget(symbol)
	for _, at := range templateParam.FindAllStringIndex(symbol, -1) {
		head := symbol[:at[0]+1]
		work := cost(head, len(head))
		if probes -= max(work, budget(symbol)/16); probes < 0 || work > budget(head) || cost(symbol, at[0]) <= budget(symbol) || !endsMidToken(head) {
			copiesFrom = at[0]
			break
		}
	}
	exceeds := func(n int) bool { return cost(symbol[:n], copiesFrom) > budget(symbol[:n]) }
	if !exceeds(len(symbol)) {
		return symbol
	}
	return symbol[:sort.Search(len(symbol), exceeds)-1]
}

func endsMidToken(head string) bool {
	_, err := parse(head)
	return err != nil && (strings.HasPrefix(err.Error(), "missing end to sequence ID") || strings.HasPrefix(err.Error(), "not enough characters"))
}

func budget(symbol string) float64 { return float64(1<<20 + 512*len(symbol)) }

// cost estimates how many nodes the library visits for a symbol that has no template parameter before copiesFrom.
// An identifier that looks like one of the costly constructs only raises the estimate.
func cost(symbol string, copiesFrom int) float64 {
	work, size := substitutionCost(symbol, copiesFrom)
	work += size * float64(strings.Count(symbol, "Z")) // Each function is one more pass over the tree.
	for _, run := range qualifiers.FindAllString(symbol, -1) {
		work += float64(len(run)) * float64(len(run))
	}
	// An expansion ("Dp") makes passes for each member of its pack. Those that may nest multiply the tree by the
	// lengths of their packs. All the packs together have fewer members than there are bytes before the last expansion.
	members, flat := float64(strings.LastIndex(symbol, "Dp")), len(flatExpansion.FindAllString(symbol, -1))
	work += passesPerMember * size * members * float64(flat)
	if n := float64(strings.Count(symbol, "Dp") - flat); n > 0 {
		work += passesPerMember * size * max(members, math.Pow(members/n, n)) * n
	}
	// What follows a conversion operator ("cv") may be parsed twice.
	return math.Ldexp(work, strings.Count(symbol, "cv"))
}

// substitutionCost bounds the nodes that the substitutions ("S_", "S0_") visit, and the size of the tree. It stops
// once work is over budget. A substitution can refer only to the text before it, and to substitutions of a lower index.
// After a template parameter it may also copy all that it visits.
func substitutionCost(symbol string, copiesFrom int) (work, size float64) {
	added := map[uint64]float64{} // by the substitutions of each index
	text, end := 0.0, 0           // the bytes outside substitutions so far, and where the last one ends
	for i := 0; i < len(symbol) && work <= budget(symbol); i++ {
		if index, n := substitution(symbol[i:]); n > 0 {
			visited, copied := text, 1.0
			for other, nodes := range added {
				if other < index {
					visited += nodes
				}
			}
			if i > copiesFrom {
				copied = visited
			}
			added[index] += copied
			work, size, end = work+visited+float64(len(added)), size+copied, i+n
		} else if i >= end {
			text++
		}
	}
	return work, size + text
}

// substitution returns the index and the length of the substitution that s starts with. The length is 0 if there is none.
func substitution(s string) (index uint64, length int) {
	if s[0] != 'S' {
		return 0, 0
	}
	rest := strings.TrimLeft(s[1:], "0")
	digits, _, ok := strings.Cut(rest[:min(len(rest), len("ZZZZ_"))], "_")
	if !ok || digits != strings.ToUpper(digits) {
		return 0, 0
	}
	length = len(s) - len(rest) + len(digits) + 1
	index, err := strconv.ParseUint(s[1:length-1], 36, 32)
	if err != nil && length > len("S_") {
		return 0, 0
	}
	return index + uint64(min(1, length-len("S_"))), length
}

// fits takes from room the bytes that tree needs when it is written out. It reports false if room runs out, if tree is
// more than depth levels deep, or if it has a template parameter or a pack that the library could not resolve.
func fits(tree itanium.AST, depth int, room *int) bool {
	*room -= len("const ")
	switch t := tree.(type) {
	case *itanium.Name:
		*room -= len(t.Name)
	case *itanium.Literal:
		*room -= len(t.Val)
	case *itanium.TemplateParam:
		return depth > 0 && t.Template != nil && t.Index < len(t.Template.Args) && fits(t.Template.Args[t.Index], depth-1, room)
	case *itanium.PackExpansion:
		return false
	}
	ok, isRoot := depth > 0 && *room >= 0, true
	tree.Traverse(func(child itanium.AST) bool {
		if isRoot {
			isRoot = false
			return ok
		}
		ok = ok && fits(child, depth-1, room)
		return false
	})
	return ok
}
