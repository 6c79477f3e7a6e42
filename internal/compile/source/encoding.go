package source

import (
	"encoding/binary"
	"strings"
	"unicode/utf16"

	"github.com/gocudacore/cuda/internal/errclass"
)

// Normalize returns text, as any editor may have saved it, without a byte order mark, in UTF-8 and with LF line
// ends. NVRTC would compile UTF-16, or CR line ends after a comment, to nothing at all and report success.
// Bytes of a legacy code page are left as they are. name is for errors.
func Normalize(name, text string) (string, error) {
	if width, order := wideEncoding(text); width != 0 {
		if len(text)%width != 0 {
			return "", errclass.Invalid("%s is UTF-%d but ends in the middle of a character: save it again as UTF-8", name, 8*width)
		}
		text = decodeWide([]byte(text), width, order)
	}
	if strings.Contains(text, "\r") {
		// CR CR LF is what converting a file twice leaves.
		text = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(text)
	}
	// Files that were joined keep their marks; DOS editors end a file with Ctrl-Z.
	text = strings.ReplaceAll(strings.TrimLeft(text, "\ufeff"), "\n\ufeff", "\n")
	text = strings.TrimRight(text, "\x1a")
	if at := strings.IndexByte(text, 0); at >= 0 {
		return "", errclass.Invalid("%s has a NUL byte on line %d: it must be CUDA C++ text; compiled code goes to ParseObjectCode",
			name, 1+strings.Count(text[:at], "\n"))
	}
	return text, nil
}

// wideEncoding returns the bytes per code unit of UTF-16 and UTF-32, and 0 for anything else.
func wideEncoding(text string) (int, binary.ByteOrder) {
	switch {
	case strings.HasPrefix(text, "\xff\xfe\x00\x00"):
		return 4, binary.LittleEndian
	case strings.HasPrefix(text, "\x00\x00\xfe\xff"):
		return 4, binary.BigEndian
	case strings.HasPrefix(text, "\xff\xfe"):
		return 2, binary.LittleEndian
	case strings.HasPrefix(text, "\xfe\xff"):
		return 2, binary.BigEndian
	case strings.IndexByte(text, 0) < 0:
		return 0, nil
	}
	// Without a mark, C++ in UTF-16 is still largely ASCII: the zeros fall on one side of each pair.
	var zeros [2]int
	for i := range len(text) {
		if text[i] == 0 {
			zeros[i%2]++
		}
	}
	switch enough := max(2, len(text)/8); {
	case zeros[1] >= enough && zeros[1] > 8*zeros[0]:
		return 2, binary.LittleEndian
	case zeros[0] >= enough && zeros[0] > 8*zeros[1]:
		return 2, binary.BigEndian
	}
	return 0, nil
}

func decodeWide(data []byte, width int, order binary.ByteOrder) string {
	if width == 4 {
		runes := make([]rune, len(data)/4)
		for i := range runes {
			runes[i] = rune(order.Uint32(data[4*i:]))
		}
		return string(runes)
	}
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return string(utf16.Decode(units))
}
