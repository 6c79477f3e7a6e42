package source

import (
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gocudacore/cuda/internal/errclass"
)

// Normalize returns text, as any editor may have saved it, without a byte order mark, in UTF-8 and with LF line
// ends. NVRTC would compile UTF-16, or CR line ends after a comment, to nothing at all and report success.
// Only a byte order mark selects UTF-16. Bytes of a legacy code page are left as they are. name is for errors.
func Normalize(name, text string) (string, error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return "", errclass.Invalid("decoding %s: %w", name, err)
	}
	if strings.Contains(text, "\r") {
		// CR CR LF is what converting a file twice leaves.
		text = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(text)
	}
	// Files that were joined keep their marks; DOS editors end a file with Ctrl-Z.
	text = strings.ReplaceAll(strings.TrimLeft(text, "\ufeff"), "\n\ufeff", "\n")
	text = strings.TrimRight(text, "\x1a")
	if at := strings.IndexByte(text, 0); at >= 0 {
		return "", errclass.Invalid("%s has a NUL byte on line %d: it must be CUDA C++ text, in UTF-8 or in UTF-16 with a byte order mark; "+
			"compiled code goes to ParseObjectCode", name, 1+strings.Count(text[:at], "\n"))
	}
	return text, nil
}
