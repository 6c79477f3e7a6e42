package image

import (
	"debug/dwarf"
	"path"
	"slices"
	"strings"

	"github.com/gocudacore/cuda/internal/driver/cpu/rewrite"
)

// Lines returns the line of the instruction at offset, and then the line of each call that was inlined to put it
// there. It returns nothing where the debug information does not say.
func (m *Image) Lines(offset int) []rewrite.Position {
	f, err := open(m.linked)
	if err != nil {
		return nil
	}
	data, err := f.DWARF()
	if err != nil {
		return nil
	}
	pc, r := uint64(offset), data.Reader()
	unit, err := r.SeekPC(pc)
	if err != nil {
		return nil
	}
	table, err := data.LineReader(unit)
	if table == nil || err != nil {
		return nil
	}
	directory, _ := unit.Val(dwarf.AttrCompDir).(string)
	position := func(file *dwarf.LineFile, line int) rewrite.Position {
		if file == nil {
			return rewrite.Position{}
		}
		return rewrite.Position{File: strings.TrimPrefix(path.Clean(file.Name), directory+"/"), Line: line}
	}

	row := rowAt(table, pc)
	var lines []rewrite.Position
	for e, err := range entries(r) {
		if err != nil || e.Tag == dwarf.TagCompileUnit {
			break
		}
		if e.Tag != dwarf.TagInlinedSubroutine {
			continue
		}
		ranges, _ := data.Ranges(e)
		file, _ := e.Val(dwarf.AttrCallFile).(int64)
		line, _ := e.Val(dwarf.AttrCallLine).(int64)
		if uint64(file) < uint64(len(table.Files())) && slices.ContainsFunc(ranges, func(r [2]uint64) bool { return r[0] <= pc && pc < r[1] }) {
			lines = append(lines, position(table.Files()[file], int(line)))
		}
	}
	lines = append(lines, position(row.File, row.Line))
	slices.Reverse(lines)
	return slices.DeleteFunc(lines, func(p rewrite.Position) bool { return p.Line == 0 })
}

// rowAt reads the whole table, since LineReader.SeekPC needs sequences in the order of their addresses.
func rowAt(table *dwarf.LineReader, pc uint64) (found dwarf.LineEntry) {
	var row dwarf.LineEntry
	for previous := (dwarf.LineEntry{EndSequence: true}); table.Next(&row) == nil; previous = row {
		if !previous.EndSequence && previous.Address <= pc && pc < row.Address {
			found = previous
		}
	}
	return found
}
