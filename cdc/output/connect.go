package output

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/cdc"
)

// connectType is a type of Kafka Connect.
type connectType struct {
	// head and tail are the members of its schema before and after "optional".
	head, tail string
	// values prints those that are not null.
	values func(in arrow.Array) printer
	// zero stands for a null where there may be none, as for a date that MySQL has as zeros.
	zero string
}

func plain(name string, values func(arrow.Array) printer) connectType {
	return connectType{head: `"type":"` + name + `"`, values: values}
}

// named makes a logical type. parameters are pairs of a name and a value.
func (t connectType) named(name string, parameters ...string) connectType {
	t.tail = `,"name":"` + name + `","version":1`
	var members []string
	for pair := range slices.Chunk(parameters, 2) {
		members = append(members, fmt.Sprintf("%q:%s", pair[0], appendString(nil, pair[1])))
	}
	if members != nil {
		t.tail += `,"parameters":{` + strings.Join(members, ",") + "}"
	}
	return t
}

func (t connectType) orElse(zero string) connectType {
	t.zero = zero
	return t
}

// schema lacks its closing brace.
func (t connectType) schema(optional bool) string {
	return fmt.Sprintf(`{%s,"optional":%t%s`, t.head, optional, t.tail)
}

func nullable(in arrow.Array, values printer, null string) printer {
	return func(to []byte, row int) []byte {
		if in.IsNull(row) {
			return append(to, null...)
		}
		return values(to, row)
	}
}

// field is a member of a struct.
type field struct {
	name, schema string
	values       layout
}

func (t connectType) field(name string, place int, optional bool) field {
	null := "null"
	if !optional && t.zero != "" {
		null = t.zero
	}
	return field{name, fmt.Sprintf(`%s,"field":%s}`, t.schema(optional), appendString(nil, name)), func(columns []arrow.Array) printer {
		return nullable(columns[place], t.values(columns[place]), null)
	}}
}

func schemasOf(fields []field) string {
	schemas := make([]string, len(fields))
	for i, f := range fields {
		schemas[i] = f.schema
	}
	return strings.Join(schemas, ",")
}

func objectLayout(fields []field) layout {
	return func(columns []arrow.Array) printer {
		names, values := make([][]byte, len(fields)), make([]printer, len(fields))
		for i, f := range fields {
			if i > 0 {
				names[i] = []byte{','}
			}
			names[i], values[i] = append(appendString(names[i], f.name), ':'), f.values(columns)
		}
		return func(to []byte, row int) []byte {
			to = append(to, '{')
			for i, value := range values {
				to = value(append(to, names[i]...), row)
			}
			return append(to, '}')
		}
	}
}

func (c connectTypes) nested(of cdc.Type) connectType {
	inner := of.Fields.All()
	switch of.Kind {
	case cdc.List:
		items := c.ofLake(inner[0].Type)
		return connectType{head: `"type":"array","items":` + items.schema(true) + "}", values: func(in arrow.Array) printer {
			elements := in.(array.ListLike).ListValues()
			return sequence(in, "[]", nullable(elements, items.values(elements), "null"))
		}}
	case cdc.Map:
		keys, items := c.ofLake(inner[0].Type), c.ofLake(inner[1].Type)
		return connectType{head: `"type":"map","keys":` + keys.schema(false) + `},"values":` + items.schema(true) + "}", values: func(in arrow.Array) printer {
			pairs := in.(*array.Map)
			key, item := keys.values(pairs.Keys()), nullable(pairs.Items(), items.values(pairs.Items()), "null")
			if keys.head == `"type":"string"` {
				return sequence(in, "{}", func(to []byte, i int) []byte { return item(append(key(to, i), ':'), i) })
			}
			return sequence(in, "[]", func(to []byte, i int) []byte { return append(item(append(key(append(to, '['), i), ','), i), ']') })
		}}
	}
	fields := make([]field, len(inner))
	for i, member := range inner {
		fields[i] = c.ofLake(member.Type).field(member.Name, i, true)
	}
	return connectType{head: `"type":"struct","fields":[` + schemasOf(fields) + "]", values: func(in arrow.Array) printer {
		members := make([]arrow.Array, len(fields))
		for i := range members {
			members[i] = in.(*array.Struct).Field(i)
		}
		return objectLayout(fields)(members)
	}}
}

func sequence(in arrow.Array, brackets string, element printer) printer {
	list := in.(array.ListLike)
	return func(to []byte, row int) []byte {
		start, end := list.ValueOffsets(row)
		to = append(to, brackets[0])
		for i := start; i < end; i++ {
			if i > start {
				to = append(to, ',')
			}
			to = element(to, int(i))
		}
		return append(to, brackets[1])
	}
}
