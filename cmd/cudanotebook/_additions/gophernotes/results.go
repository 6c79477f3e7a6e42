package main

import (
	"errors"
	"fmt"

	"github.com/cosmos72/gomacro/xreflect"
)

// renderResults shows a failed call's error alone, and renders a value by its dynamic type, with its plain text.
func (kernel *Kernel) renderResults(values []any, types []xreflect.Type) (data Data) {
	defer func() {
		if value := recover(); value != nil {
			data = MakeData(MIMETypeText, fmt.Sprint("panic while displaying the result: ", value))
		}
	}()
	if len(values) == 0 {
		return Data{}
	}
	last := values[len(values)-1]
	if err, failed := last.(error); failed {
		data = MakeData(MIMETypeText, err.Error())
		if rich := HTMLer(nil); errors.As(err, &rich) {
			data.Data[MIMETypeHTML] = rich.HTML()
		}
		return data
	}
	if len(values) == 2 && last == nil {
		values, types = values[:1], types[:1]
	}
	if len(values) == 1 && kernel.canAutoRender(values[0], nil) {
		data = kernel.autoRender("", values[0], nil)
	} else {
		data = kernel.autoRenderResults(values, types)
	}
	if text, ok := values[0].(fmt.Stringer); ok && data.Data != nil && data.Data[MIMETypeText] == nil {
		data.Data[MIMETypeText] = text.String()
	}
	return data
}
