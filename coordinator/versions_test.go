package coordinator

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/lineage"
)

func TestAShownVersionCanBePastedIntoAFile(t *testing.T) {
	j := newJournaled(t, "")
	j.setKeys(`tables: [{match: "shop.order*", mask: {secret: null}, format_version: 2, steps: [{default: {amount: "007"}}, {filter: "amount != '\t\u202e' &&\n  id > 0"}]}]`)
	j.commit("+1=5")
	spec, err := ShowSpec(t.Context(), j.config, "", "")
	require.NoError(t, err)
	require.Regexp(t, `^pipelines:\n  - name: shop\n    commit_interval: 1m0s\n    source:\n      mysql: mysql://weir:\$\{WEIR_TEST_UNSET\}@`, spec.YAML)

	writeConfig(t, j.folder, "lake: {warehouse: lake}\n"+spec.YAML)
	require.Equal(t, spec.Version, versionOf(j.withSources().Pipelines[0].spec))
	diff, err := DiffSpecs(t.Context(), j.config, "", "", InFile)
	require.NoError(t, err)
	require.Equal(t, SpecDiff{"shop", spec.Version, spec.Version, ""}, diff)
}

func TestHistoryFollowsAppliesTrialsAndRollbacks(t *testing.T) {
	j := newJournaled(t, "")
	j.commit("+1=5")
	j.setSteps("{rename: {amount: total}}")
	second := j.apply(ApplyOptions{Message: "renamed", Trial: time.Hour})
	j.setSteps("{rename: {amount: sum}}")
	third := j.apply(ApplyOptions{Trial: time.Hour})
	listed, err := ListPipelines(t.Context(), j.config)
	require.NoError(t, err)
	require.Equal(t, []PipelineSummary{{
		Name: "shop", Version: third.To, InFile: third.To, Checkpoint: listed[0].Checkpoint, Tables: 1, Trial: &lineage.Trial{LeftMillis: time.Hour.Milliseconds()},
	}}, listed)
	_, err = RollBack(t.Context(), j.config, RollBackOptions{Message: "wrong name"})
	require.NoError(t, err)

	history, err := History(t.Context(), j.config, "")
	require.NoError(t, err)
	var lines []string
	for _, reign := range history {
		lines = append(lines, fmt.Sprint(reign.Version, "|", reign.Returned, "|", reign.Savepoint, "|", reign.Trial, "|", reign.Cause))
	}
	require.Equal(t, []string{
		second.From + "|false|||the pipeline is new",
		second.To + "|false|" + second.Savepoint + "|cut short|renamed",
		third.To + "|false|" + third.Savepoint + "|rolled back|it was applied",
		second.To + "|true|||wrong name",
	}, lines)

	diff, err := DiffSpecs(t.Context(), j.config, "", second.To[:8], InFile)
	require.NoError(t, err)
	require.Contains(t, diff.Diff, "-              amount: total\n+              amount: sum\n")
}

func TestAVersionIsFoundByAUniquePrefix(t *testing.T) {
	register := lineage.Register{Versions: []lineage.Version{{ID: "ab12"}, {ID: "ab34"}, {ID: "ab12"}}}
	found, err := findVersion(register, "AB1")
	require.NoError(t, err)
	require.Equal(t, "ab12", found.ID)
	_, err = findVersion(register, "ab")
	require.ErrorContains(t, err, "ab12 and ab34 both start")
	_, err = findVersion(register, "b")
	require.ErrorContains(t, err, "there is no version")
}
