package catalog

import (
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
)

const (
	parameterType     = "table_type"
	parameterMetadata = "metadata_location"
	parameterPrevious = "previous_metadata_location"
	// parameterName holds the namespace and name in their own case, as a JSON array.
	parameterName = "weir.name"
)

func isIceberg(entry *types.Table) bool {
	return strings.EqualFold(entry.Parameters[parameterType], "iceberg") && entry.Parameters[parameterMetadata] != ""
}

// tableInput describes a table as Iceberg Java does, and keeps what people have added to its entry.
func tableInput(m move, entry *types.Table) *types.TableInput {
	name := m.next.Name
	spelled, _ := json.Marshal([]string{name.Namespace, name.Name}) // Strings cannot fail.
	parameters := map[string]string{}
	maps.Copy(parameters, entry.Parameters)
	parameters[parameterType], parameters[parameterMetadata], parameters[parameterName] = "ICEBERG", m.next.Location, string(spelled)
	if m.previous != "" {
		parameters[parameterPrevious] = m.previous
	}
	comments := map[string]*string{}
	if entry.StorageDescriptor != nil {
		for _, column := range entry.StorageDescriptor.Columns {
			comments[*lower(aws.ToString(column.Name))] = column.Comment
		}
	}
	storage := &types.StorageDescriptor{Location: aws.String(m.next.Metadata.Location())}
	for _, field := range m.next.Metadata.CurrentSchema().Fields() {
		storage.Columns = append(storage.Columns, types.Column{
			Name: aws.String(field.Name), Type: aws.String(hiveType(field.Type)), Comment: comments[*lower(field.Name)],
			Parameters: map[string]string{
				"iceberg.field.id": strconv.Itoa(field.ID), "iceberg.field.optional": strconv.FormatBool(!field.Required), "iceberg.field.current": "true",
			},
		})
	}
	return &types.TableInput{
		Name: lower(name.Name), TableType: aws.String("EXTERNAL_TABLE"), Description: entry.Description, Owner: entry.Owner,
		Parameters: parameters, StorageDescriptor: storage,
	}
}

// hiveType is only shown to people: engines take the schema from the metadata.
func hiveType(of iceberg.Type) string {
	switch t := of.(type) {
	case iceberg.BooleanType, iceberg.Int32Type, iceberg.Float32Type, iceberg.Float64Type, iceberg.DateType, iceberg.BinaryType:
		return t.String()
	case iceberg.Int64Type:
		return "bigint"
	case iceberg.TimestampType, iceberg.TimestampTzType:
		return "timestamp"
	case iceberg.DecimalType:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision(), t.Scale())
	case *iceberg.ListType:
		return "array<" + hiveType(t.Element) + ">"
	case *iceberg.MapType:
		return "map<" + hiveType(t.KeyType) + "," + hiveType(t.ValueType) + ">"
	case *iceberg.StructType:
		var fields []string
		for _, field := range t.FieldList {
			fields = append(fields, field.Name+":"+hiveType(field.Type))
		}
		return "struct<" + strings.Join(fields, ",") + ">"
	}
	return "string"
}
