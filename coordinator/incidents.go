package coordinator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// Incident is one of a pipeline's.
type Incident struct {
	Pipeline string `json:"pipeline"`
	lineage.Incident
}

// Incidents returns the open ones, and the latest resolved ones too if asked, newest first. It only reads the lake.
// In each of these functions the pipeline may be empty, which means all.
func Incidents(ctx context.Context, config *Config, pipeline string, resolved bool) ([]Incident, error) {
	chosen, err := config.choose(pipeline)
	if err != nil {
		return nil, err
	}
	all := []Incident{}
	warehouse, err := lake.OpenExisting(ctx, config.Lake)
	if errors.Is(err, lake.ErrNoLake) {
		return all, nil
	} else if err != nil {
		return nil, err
	}
	defer warehouse.Close()
	for _, p := range chosen {
		var incidents lineage.Incidents
		log, err := lineage.Open(ctx, warehouse, p.Name)
		if err == nil {
			incidents, err = log.Incidents()
		}
		if err != nil {
			return nil, inPipeline(p.Name, err)
		}
		for _, incident := range slices.Concat(incidents.Open, incidents.Resolved) {
			if resolved || incident.Open() {
				all = append(all, Incident{p.Name, incident})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b Incident) int { return b.OpenedAt.Compare(a.OpenedAt) })
	return all, nil
}

// findIncident returns the one whose id starts so.
func findIncident(ctx context.Context, config *Config, pipeline, id string) (Incident, error) {
	found, err := Incidents(ctx, config, pipeline, true)
	found = slices.DeleteFunc(found, func(i Incident) bool { return id == "" || !strings.HasPrefix(i.ID, strings.ToLower(id)) })
	switch {
	case err != nil:
		return Incident{}, err
	case len(found) == 0:
		return Incident{}, &cdc.Problem{Cause: fmt.Sprintf("there is no incident %q", id), Remedy: "`weir incident list` lists them", Permanent: true}
	case len(found) > 1:
		return Incident{}, &cdc.Problem{Cause: fmt.Sprintf("the ids of several incidents start with %q", id), Remedy: "give more of it", Permanent: true}
	}
	return found[0], nil
}

// AcknowledgeIncident logs that somebody is seeing to an incident, and returns it as it then is. It needs no node.
func AcknowledgeIncident(ctx context.Context, config *Config, pipeline, id string) (Incident, error) {
	return remarkOn(ctx, config, pipeline, id, cdc.Acknowledge, time.Time{})
}

// SilenceIncident keeps an incident from being announced until a time. One that has passed ends a silence.
func SilenceIncident(ctx context.Context, config *Config, pipeline, id string, until time.Time) (Incident, error) {
	return remarkOn(ctx, config, pipeline, id, cdc.Silence, until)
}

func remarkOn(ctx context.Context, config *Config, pipeline, id string, kind cdc.RequestKind, until time.Time) (Incident, error) {
	incident, err := findIncident(ctx, config, pipeline, id)
	if err != nil {
		return incident, err
	}
	if !incident.Open() {
		return incident, &cdc.Problem{Cause: fmt.Sprintf("incident %s is resolved: %s", incident.ID, incident.Resolution), Remedy: "`weir incident list` lists the open ones", Permanent: true}
	}
	if err := remark(ctx, config, incident.Pipeline, kind, mailbox.Order{Incident: incident.ID, Until: until.UTC()}); err != nil {
		return incident, err
	}
	return findIncident(ctx, config, incident.Pipeline, incident.ID)
}

// SilenceTable is [SilenceIncident] for all of a table's incidents, also those to come. It returns the table's pipeline.
func SilenceTable(ctx context.Context, config *Config, pipeline string, table cdc.TableName, until time.Time) (string, error) {
	warehouse, pipelines, err := observeLake(ctx, config, pipeline)
	if err != nil {
		return "", err
	}
	defer warehouse.Close()
	for i, p := range pipelines {
		// The table before a route, and one that no record has reached, has incidents and no rows.
		if slices.ContainsFunc(p.Incidents, func(incident lineage.Incident) bool { return incident.Table == table }) {
			pipelines[i].Tables = []TableStatus{{Name: table}}
		}
	}
	owner, err := pipelineOf(pipelines, table)
	if err != nil {
		return "", err
	}
	return owner.Name, remark(ctx, config, owner.Name, cdc.Silence, mailbox.Order{Table: table, Until: until.UTC()})
}

func remark(ctx context.Context, config *Config, pipeline string, kind cdc.RequestKind, order mailbox.Order) error {
	r, err := openRecord(ctx, config, pipeline)
	if err != nil {
		return err
	}
	defer r.close()
	_, err = r.order(ctx, kind, "", order)
	return err
}
