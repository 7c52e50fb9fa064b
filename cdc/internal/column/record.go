package column

import (
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
)

// Records returns a function that prints one row of some columns as a JSON object, with exact numbers.
// Bytes that are no text in a string column are replaced. The function is for one goroutine.
func Records(names []string, columns []arrow.Array) func(row int) string {
	printers := make([]printer, len(columns))
	for i, values := range columns {
		printers[i] = jsonPrinter(values)
	}
	return func(row int) string {
		record := []byte{'{'}
		for i, printValue := range printers {
			if i > 0 {
				record = append(record, ',')
			}
			record = append(appendQuoted(record, []byte(names[i])), ':')
			if longer, err := printValue(record, row); err == nil || longer[len(record)] == '"' {
				record = longer
			} else {
				record = append(record, "null"...)
			}
		}
		return strings.ToValidUTF8(string(record), "\uFFFD") + "}"
	}
}
