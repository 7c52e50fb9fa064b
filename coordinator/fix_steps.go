package coordinator

import (
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/contracts"
	"github.com/weir/weir/coordinator/internal/onset"
)

var identifier = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]*$`)

// remedy is the fixes that a breach's findings name, for columns of one schema.
type remedy struct {
	schema *cdc.Schema
	faults []onset.Fault
	texts  []string
	// unexplained are the critical findings that no fix concerns.
	unexplained []string
}

// remedyOf takes one fix for a column, and none for a key.
func remedyOf(findings []contracts.Finding, schema *cdc.Schema) remedy {
	r, fixed := remedy{schema: schema}, map[string]bool{}
	for _, finding := range findings {
		if finding.Fix == nil || len(finding.Columns) == 0 || finding.Severity != contracts.Critical {
			continue
		}
		fault, names := onset.Fault{Column: finding.Columns[0]}, finding.Columns[:1]
		if finding.Fix.Swap && len(finding.Columns) > 1 {
			fault.Swap, names = finding.Columns[1], finding.Columns[:2]
		} else if fault.Divide, _ = strconv.ParseFloat(finding.Fix.Divide, 64); fault.Divide == 0 {
			continue
		}
		if slices.ContainsFunc(names, func(name string) bool {
			return fixed[name] || r.column(name).ID == 0 || slices.Contains(schema.Key, r.column(name).ID)
		}) {
			continue
		}
		r.faults, r.texts = append(r.faults, fault), append(r.texts, finding.Fix.Text)
		fixed[fault.Column], fixed[fault.Swap] = true, true
	}
	for _, finding := range findings {
		if finding.Severity == contracts.Critical && !slices.ContainsFunc(finding.Columns, func(name string) bool { return fixed[name] }) {
			r.unexplained = append(r.unexplained, finding.Message)
		}
	}
	return r
}

func (r remedy) column(name string) cdc.Column {
	if i := slices.IndexFunc(r.schema.Columns, func(c cdc.Column) bool { return c.Name == name }); i >= 0 {
		return r.schema.Columns[i]
	}
	return cdc.Column{}
}

// steps gives each column its type back, but for a float, which no step rounds to. Unless rounding is set,
// a row fails rather than lose digits. condition may be empty.
func (r remedy) steps(condition string, rounding bool) (list []steps.Step, cautions []string) {
	compute, cast := map[string]string{}, map[string]string{}
	set := func(name, expression string) {
		if compute[name] = expression; condition != "" {
			compute[name] = fmt.Sprintf("%s ? %s : %s", condition, expression, nameIn(name))
		}
	}
	for _, fault := range r.faults {
		own := r.column(fault.Column).Type
		if other := r.column(fault.Swap).Type; fault.Swap != "" {
			set(fault.Column, converted(nameIn(fault.Swap), other, own))
			set(fault.Swap, converted(nameIn(fault.Column), own, other))
			continue
		}
		quotient, ends := quotientOf(nameIn(fault.Column), fault.Divide)
		switch {
		case own.Kind == cdc.Float:
			cautions = append(cautions, fault.Column+" becomes a double, under the same field id")
		case own.Kind != cdc.Double && (rounding || !ends):
			quotient = fmt.Sprintf("round(%s, %d)", quotient, own.Scale)
			cautions = append(cautions, fmt.Sprintf("%s is rounded to stay a %s", fault.Column, own))
		}
		set(fault.Column, quotient)
	}
	list = []steps.Step{{Compute: compute}}
	plan, err := steps.Bind(list, r.schema, nil)
	for i := 0; err == nil && i < len(plan.Columns); i++ {
		made := plan.Columns[i]
		if own := r.column(made.Name).Type; compute[made.Name] != "" && made.Type != own && own.Kind != cdc.Float {
			cast[made.Name] = own.String()
		}
	}
	if len(cast) > 0 {
		list = append(list, steps.Step{Cast: cast})
	}
	return list, cautions
}

// quotientOf also reports whether the quotient of any decimal is one.
func quotientOf(operand string, divisor float64) (expression string, ends bool) {
	text := strconv.FormatFloat(divisor, 'f', -1, 64)
	exact, _ := new(big.Rat).SetString(text) // It was just printed.
	if inverse := new(big.Rat).Inv(exact); inverse.IsInt() {
		return fmt.Sprintf("%s * %s", operand, inverse.Num()), true
	}
	_, ends = new(big.Rat).Inv(exact).FloatPrec()
	return fmt.Sprintf("%s / %s", operand, text), ends
}

// converted lets two columns of different kinds meet in one condition.
func converted(operand string, from, to cdc.Type) string {
	switch {
	case from.Kind == to.Kind:
		return operand
	case to.Kind == cdc.Decimal:
		return fmt.Sprintf("decimal(%s, %d, %d)", operand, to.Precision, to.Scale)
	}
	function := map[cdc.Kind]string{cdc.Int: "int", cdc.Long: "int", cdc.Float: "double", cdc.Double: "double", cdc.String: "string", cdc.Boolean: "bool"}[to.Kind]
	if function == "" {
		return operand
	}
	return function + "(" + operand + ")"
}

// nameIn returns how an expression reads a column.
func nameIn(column string) string {
	const reserved = " as break const continue else false for function if import in let loop namespace null package return row true var void while "
	if identifier.MatchString(column) && !strings.Contains(reserved, " "+column+" ") {
		return column
	}
	return "row[" + strconv.Quote(column) + "]"
}
