package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/cases"
	"github.com/weir/weir/coordinator/internal/strictyaml"
)

// CaseResult is how one case of a test file went.
type CaseResult = cases.Result

// RunCases runs the cases of test files against the steps in a configuration file. It needs no lake, no
// source, and no variable but those in the rules. The pipeline is for the files that name none.
// A mismatch is not an error.
func RunCases(ctx context.Context, configPath, pipeline string, paths []string) ([]CaseResult, error) {
	pipelines, err := loader{lookup: os.LookupEnv, withRules: true, path: configPath}.loadSteps()
	if err != nil {
		return nil, err
	}
	results := []CaseResult{}
	for _, path := range paths {
		file, err := cases.Load(path)
		if err != nil {
			return nil, err
		}
		chosen, err := pipelines.chooseOne(cmp.Or(file.Pipeline, pipeline))
		if err != nil {
			return nil, err
		}
		program, err := chosen.program()
		if err != nil {
			return nil, err
		}
		for _, one := range file.Cases {
			result, err := one.Run(ctx, program)
			if err != nil {
				return nil, err
			}
			results = append(results, result)
		}
	}
	return results, nil
}

// loadSteps reads the pipelines' names and rules, and passes over all that says where they run.
func (l loader) loadSteps() (*Config, error) {
	data, err := readConfigFile(l.path)
	if err != nil {
		return nil, err
	}
	config := &Config{loader: l}
	file, err := strictyaml.Decode(data, config, func(path, text string) (string, error) {
		if path != "pipelines.name" && !strings.HasPrefix(path, "pipelines.tables.") {
			return "", strictyaml.Skip
		}
		return l.expand(path, text)
	})
	for i := 0; i < len(config.Pipelines) && err == nil; i++ {
		pipeline, written := &config.Pipelines[i], file.Field("pipelines").Item(i)
		pipeline.file, pipeline.written = l.path, written
		err = cmp.Or(checkRules(pipeline.keylessRules(), written), checkStorage(pipeline, written.Field("tables")))
	}
	if fault, ok := errors.AsType[*strictyaml.Error](err); ok {
		return nil, &cdc.Problem{Cause: fmt.Sprintf("%s:%d: %s", l.path, fault.Line, fault.Cause), Remedy: fault.Remedy, Permanent: true}
	}
	return config, err
}
