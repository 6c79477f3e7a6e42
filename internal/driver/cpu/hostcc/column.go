package hostcc

import (
	"regexp"
	"strconv"
	"strings"
)

// sourceColumn turns a column of a line as it was compiled, without comments and with macros expanded, into one of
// the line as it was written. It is 0 if that is not clear.
func sourceColumn(written, compiled string, column int) int {
	if column < 1 || column > len(compiled) {
		return 0
	}
	written, rest := strings.TrimRight(written, " \t\r"), strings.TrimRight(compiled[column-1:], " \t\r")
	switch token := regexp.MustCompile(`^(\w+|.?)`).FindString(rest); {
	case token == "":
		return 0
	case strings.HasPrefix(written, compiled[:column-1]+token):
		return column
	case strings.HasSuffix(written, rest):
		return len(written) - len(rest) + 1
	case strings.Count(written, token) == 1:
		return strings.Index(written, token) + 1
	}
	return 0
}

// compiledLine follows the line markers of preprocessed text. It is empty if the line came out in pieces.
func compiledLine(text, file string, number int) (found string) {
	marker := regexp.MustCompile(`^# (\d+) "(?:\./)?(.*)"`)
	inFile, at := false, 0
	for line := range strings.Lines(text) {
		if m := marker.FindStringSubmatch(line); m != nil {
			inFile = m[2] == file
			at, _ = strconv.Atoi(m[1])
			continue
		}
		if inFile && at == number && strings.TrimSpace(line) != "" {
			if found != "" {
				return ""
			}
			found = strings.TrimSuffix(line, "\n")
		}
		at++
	}
	return found
}
