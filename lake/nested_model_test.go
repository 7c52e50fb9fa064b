package lake_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weir/weir/cdc"
)

// A value of the model is nil, an int that stands for a plain value of any kind, a
// record, or a []record with one for each element or entry.

// record holds values by field id, and so needs no change when its type evolves.
type record map[int]any

func holding(id int, name string, kind cdc.Kind, fields ...cdc.Column) cdc.Column {
	return cdc.Column{ID: id, Name: name, Type: cdc.Type{Kind: kind, Fields: cdc.FieldsOf(fields...)}}
}

// inventor draws types, values and changes of types.
type inventor struct {
	*rand.Rand
	used map[int]bool
	// shallow leaves alone what is in a list or a map that is directly in another.
	shallow bool
}

func newInventor(seed uint64) inventor {
	return inventor{rand.New(rand.NewPCG(seed, 1)), map[int]bool{}, false}
}

// id gives ids in no order, some of them around a million.
func (v inventor) id() int {
	for {
		if id := []int{1100, 999_990, 50_000_000}[v.IntN(3)] + v.IntN(300); !v.used[id] {
			v.used[id] = true
			return id
		}
	}
}

func (v inventor) plain(name string, kinds ...cdc.Kind) cdc.Column {
	c := column(v.id(), name, kinds[v.IntN(len(kinds))])
	if c.Type.Kind == cdc.Decimal {
		c.Type.Precision, c.Type.Scale = []int{5, 12, 30}[v.IntN(3)], 2
	}
	return c
}

func (v inventor) field(name string, depth int) cdc.Column {
	if depth == 0 || v.IntN(4) == 0 {
		return v.plain(name, cdc.Boolean, cdc.Int, cdc.Int, cdc.Long, cdc.Float, cdc.Double, cdc.Decimal, cdc.Date, cdc.Timestamp, cdc.TimestampTZ, cdc.String, cdc.Binary)
	}
	switch v.IntN(4) {
	case 0:
		return holding(v.id(), name, cdc.List, v.field("element", depth-1))
	case 1:
		key := v.plain("key", cdc.String, cdc.Int, cdc.Date)
		if v.IntN(5) == 0 {
			key = holding(v.id(), "key", cdc.Struct, v.plain("part", cdc.String, cdc.Int))
		}
		return holding(v.id(), name, cdc.Map, key, v.field("value", depth-1))
	}
	fields := make([]cdc.Column, 1+v.IntN(3))
	for i := range fields {
		fields[i] = v.field(fmt.Sprint("f", i), depth-1)
	}
	return holding(v.id(), name, cdc.Struct, fields...)
}

// evolve may add, drop, rename, move and widen fields, or with sameFields only the last three.
func (v inventor) evolve(t cdc.Type, sameFields bool) cdc.Type {
	fields := t.Fields.All()
	for i := range fields {
		if kind := fields[i].Type.Kind; v.shallow && t.Kind != cdc.Struct && (kind == cdc.List || kind == cdc.Map) {
			continue
		}
		fields[i].Type = v.evolve(fields[i].Type, sameFields || t.Kind == cdc.Map && i == 0)
	}
	switch change := v.IntN(5); {
	case t.Kind == cdc.Int && change < 2:
		t.Kind = cdc.Long
	case t.Kind == cdc.Float && change < 2:
		t.Kind = cdc.Double
	case t.Kind == cdc.Decimal && change < 2:
		t.Precision = min(t.Precision+7, 38)
	case t.Kind != cdc.Struct:
	case change == 0:
		v.Shuffle(len(fields), func(i, j int) { fields[i], fields[j] = fields[j], fields[i] })
	case change == 1:
		last := len(fields) - 1
		fields[0].Name, fields[last].Name = fields[last].Name, fields[0].Name
	case sameFields:
	case change == 2:
		fields = slices.Insert(fields, v.IntN(len(fields)+1), v.field(fmt.Sprint("added", len(v.used)), 2))
	case change == 3 && len(fields) > 1 && v.IntN(2) == 0:
		fields = fields[1:]
	case change == 3:
		fields[0] = v.field(fields[0].Name, 1) // Another field under the same name.
	}
	t.Fields = cdc.FieldsOf(fields...)
	return t
}

func (v inventor) value(t cdc.Type) any {
	if v.IntN(5) == 0 {
		return nil
	}
	fields := t.Fields.All()
	switch t.Kind {
	case cdc.Struct:
		return v.record(fields)
	case cdc.List, cdc.Map:
		entries := make([]record, v.IntN(4))
		for i := range entries {
			if entries[i] = v.record(fields); t.Kind == cdc.Map {
				entries[i][fields[0].ID] = i
				for _, part := range fields[0].Type.Fields.All() {
					entries[i][fields[0].ID] = record{part.ID: i}
				}
			}
		}
		return entries
	}
	return v.IntN(200) - 100
}

func (v inventor) record(fields []cdc.Column) record {
	r := record{}
	for _, field := range fields {
		r[field.ID] = v.value(field.Type)
	}
	return r
}

// tree is a column with its fields decoded.
type tree struct {
	cdc.Column
	fields []tree
}

func treesOf(columns []cdc.Column) (trees []tree) {
	for _, c := range columns {
		trees = append(trees, tree{c, treesOf(c.Type.Fields.All())})
	}
	return trees
}

// arraysOf returns slices of longer arrays.
func (v inventor) arraysOf(schema *cdc.Schema, records []record) (images cdc.Images) {
	if len(records) == 0 {
		return images
	}
	skipped := v.IntN(4)
	for _, c := range treesOf(schema.Columns) {
		builder := array.NewBuilder(memory.NewGoAllocator(), c.Type.Arrow())
		for range skipped {
			c.build(builder, v.value(c.Type))
		}
		for _, r := range records {
			c.build(builder, r[c.ID])
		}
		c.build(builder, v.value(c.Type))
		images.Columns = append(images.Columns, array.NewSlice(builder.NewArray(), int64(skipped), int64(skipped+len(records))))
	}
	images.Origins = []cdc.Origin{{Rows: len(records), Position: "here"}}
	return images
}

func (c tree) build(builder array.Builder, value any) {
	if value == nil {
		builder.AppendNull()
		return
	}
	n, _ := value.(int)
	entries, _ := value.([]record)
	switch b := builder.(type) {
	case *array.StructBuilder:
		b.Append(true)
		for i, field := range c.fields {
			field.build(b.FieldBuilder(i), value.(record)[field.ID])
		}
	case *array.ListBuilder:
		b.Append(true)
		for _, entry := range entries {
			c.fields[0].build(b.ValueBuilder(), entry[c.fields[0].ID])
		}
	case *array.MapBuilder:
		b.Append(true)
		for _, entry := range entries {
			c.fields[0].build(b.KeyBuilder(), entry[c.fields[0].ID])
			c.fields[1].build(b.ItemBuilder(), entry[c.fields[1].ID])
		}
	case *array.BooleanBuilder:
		b.Append(n&1 == 1)
	case *array.Decimal128Builder:
		b.Append(decimal128.FromI64(int64(n)))
	case *array.Date32Builder:
		b.Append(arrow.Date32(n))
	case *array.TimestampBuilder:
		b.Append(arrow.Timestamp(n))
	case *array.BinaryBuilder:
		b.AppendString(strconv.Itoa(n))
	default:
		_ = builder.AppendValueFromString(strconv.Itoa(n)) // Numbers and text take any integer.
	}
}

// spell writes what spellCell and testdata/nested.py do, from the model alone.
func (c tree) spell(value any) string {
	var parts []string
	switch value := value.(type) {
	case int:
		if c.Type.Kind == cdc.Boolean {
			value &= 1
		}
		return strconv.Itoa(value)
	case record:
		for _, field := range c.fields {
			parts = append(parts, field.Name+"="+field.spell(value[field.ID]))
		}
		return "{" + strings.Join(parts, " ") + "}"
	case []record:
		for _, entry := range value {
			parts = append(parts, tree{fields: c.fields}.spell(entry))
		}
		return "[" + strings.Join(parts, " ") + "]"
	}
	return "-"
}

func spellRecords(schema *cdc.Schema, records []record) (lines []string) {
	all := tree{fields: treesOf(schema.Columns)}
	for _, r := range records {
		lines = append(lines, all.spell(r))
	}
	return lines
}

func spellCell(values arrow.Array, row int) string {
	if values.IsNull(row) {
		return "-"
	}
	var parts []string
	switch values := values.(type) {
	case *array.Struct:
		for i, field := range values.DataType().(*arrow.StructType).Fields() {
			parts = append(parts, field.Name+"="+spellCell(values.Field(i), row))
		}
		return "{" + strings.Join(parts, " ") + "}"
	case array.ListLike:
		for at, end := values.ValueOffsets(row); at < end; at++ {
			text := spellCell(values.ListValues(), int(at))
			if values.DataType().ID() == arrow.LIST {
				text = "{element=" + text + "}"
			}
			parts = append(parts, text)
		}
		return "[" + strings.Join(parts, " ") + "]"
	case *array.Boolean:
		return map[bool]string{false: "0", true: "1"}[values.Value(row)]
	case *array.Decimal128:
		return values.Value(row).BigInt().String()
	case *array.Date32:
		return strconv.Itoa(int(values.Value(row)))
	case *array.Timestamp:
		return strconv.Itoa(int(values.Value(row)))
	case *array.Binary:
		return values.ValueString(row)
	}
	return values.ValueStr(row)
}

func spellArrays(schema *cdc.Schema, columns []arrow.Array) (lines []string) {
	for row := 0; len(columns) > 0 && row < columns[0].Len(); row++ {
		parts := make([]string, len(columns))
		for i, values := range columns {
			parts[i] = schema.Columns[i].Name + "=" + spellCell(values, row)
		}
		lines = append(lines, "{"+strings.Join(parts, " ")+"}")
	}
	return lines
}
