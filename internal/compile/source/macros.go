package source

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/gocudacore/cuda/internal/errclass"
)

// A macroSearch looks for each word once in each directory where a macro names a header.
type macroSearch struct {
	*headerCollector
	words    []string
	origins  []file
	hasWord  map[string]bool
	hasDir   map[file]bool
	required map[string]bool
}

// followMacros adds, under the name that a macro would spell, every file that some macro mentions.
func (f *headerCollector) followMacros(main file, required []string) error {
	if len(f.computed)+len(required) == 0 {
		return nil
	}
	s := macroSearch{headerCollector: f, hasWord: map[string]bool{}, hasDir: map[file]bool{}, required: map[string]bool{}}
	for _, word := range required {
		s.required[word] = true
	}
	words := slices.Concat(required, fileWords(f.unit.Text))
	for _, value := range slices.Concat(sortedPairs(f.unit.Defines), f.unit.Flags) {
		words = append(words, fileWords("#define "+value)...)
	}
	for origins := append(slices.Clone(f.computed), main); ; words = nil {
		for _, name := range f.scanned {
			words = append(words, fileWords(f.unit.Headers[name])...)
		}
		if err := s.extend(origins, words); err != nil {
			return err
		}
		if len(f.pending) == 0 {
			f.unit.MacroWords = s.words
			return nil
		}
		known := len(f.computed)
		f.scanned = nil
		if err := f.drain(); err != nil {
			return err
		}
		origins = f.computed[known:]
	}
}

// extend tries the new words from the old origins, and all words from the new ones.
func (s *macroSearch) extend(origins []file, words []string) error {
	oldWords, oldOrigins := len(s.words), len(s.origins)
	slices.Sort(words)
	for _, word := range words {
		if !s.hasWord[word] {
			s.words, s.hasWord[word] = append(s.words, word), true
		}
	}
	for _, from := range origins {
		if dir := (file{path.Dir(from.path), from.onDisk}); !s.hasDir[dir] {
			s.origins, s.hasDir[dir] = append(s.origins, from), true
		}
	}
	if len(s.words)*len(s.origins) > maxGuesses {
		return errclass.Invalid("macros name headers in %d directories of %s, with %d words that could be names, "+
			"and the limit is %d for the two multiplied; give each #include its name", len(s.origins), s.unit.Name, len(s.words), maxGuesses)
	}
	for i, from := range s.origins {
		untried := s.words
		if i < oldOrigins {
			untried = untried[oldWords:]
		}
		for _, word := range untried {
			if err := s.alias(from, word); err != nil && s.required[word] {
				return err // Any other word is a guess, and may name something that is no header.
			}
		}
	}
	return nil
}

func (f *headerCollector) alias(from file, word string) error {
	_, isHeader := f.unit.Headers[word]
	if _, isAlias := f.unit.Aliases[word]; isHeader || isAlias || path.IsAbs(cleanName(word)) {
		return nil
	}
	found, suggestion, ok := f.find(from, Include{Name: word, Quoted: true})
	if !ok || !found.onDisk && !fs.ValidPath(found.path) {
		return nil
	}
	name, err := f.add(found, suggestion)
	switch include := "#include <" + name + ">\n"; {
	case err != nil || name == word:
	case isPlainName(word):
		f.unit.Headers[word] = include
	default:
		f.unit.Aliases[word] = include
	}
	return err
}

// fileWords lists the words in text's directives and macros that could be a header's name.
func fileWords(text string) []string {
	var words []string
	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", "")) {
		directive, ok := strings.CutPrefix(strings.TrimSpace(line), "#")
		if !ok {
			continue
		}
		if rest, isInclude := strings.CutPrefix(skipBlank(directive), "include"); isInclude {
			if _, isLiteral := delimited(skipBlank(rest)); isLiteral {
				continue
			}
		}
		for word := range strings.FieldsFuncSeq(directive, func(r rune) bool { return strings.ContainsRune(" \t\"<>(),=#", r) }) {
			if strings.ContainsAny(word, "./") && !isNumber(word) {
				words = append(words, word)
			}
		}
	}
	return words
}

// isNumber keeps the constants of a macro's table from being looked up as headers.
func isNumber(word string) bool { return strings.Trim(word, "0123456789.+-eEfF{}") == "" }

// headersIn stops at maxListed entries, as a file system can be endless.
func headersIn(fsys fs.FS) []string {
	const maxListed = 8 * maxHeaders
	var names []string
	seen := make(map[string]bool)
	_ = fs.WalkDir(fsys, ".", func(name string, _ fs.DirEntry, _ error) error { // What cannot be listed is not there.
		switch {
		case len(seen) == maxListed:
			return fs.SkipAll
		case seen[name]: // A fstest.MapFS with an absolute name lists its root within itself.
			return fs.SkipDir
		case slices.Contains([]string{".h", ".hpp", ".cuh", ".inc", ".inl"}, path.Ext(name)):
			names = append(names, name)
		}
		seen[name] = true
		return nil
	})
	return names
}
