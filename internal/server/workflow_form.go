package server

import (
	"strings"

	"steward/internal/jobs/workflow"
	"steward/internal/store"
)

// workflowForm has a row for each step.
type workflowForm struct{}

// StepRows returns the steps that were typed, and an empty row or two for more.
func (f *form) StepRows() []workflow.Step {
	steps := f.steps()
	return append(steps, make([]workflow.Step, max(3-len(steps), 1))...)
}

func (f *form) steps() (steps []workflow.Step) {
	conditions := f.Values["when"]
	for i, job := range f.Values["step"] {
		if strings.TrimSpace(job) != "" {
			steps = append(steps, workflow.Step{Job: job, Always: i < len(conditions) && conditions[i] == "always"})
		}
	}
	return steps
}

func (workflowForm) fill(f *form, doc store.Doc) error {
	var params workflow.Params
	err := doc.Decode(&params)
	for _, step := range params.Steps {
		when, line := "succeeded", step.Job
		if step.Always {
			when, line = "always", step.Job+" *"
		}
		f.Add("step", step.Job)
		f.Add("when", when)
		f.Add("steps", line) // for a conflict to show
	}
	return err
}

// read keeps any arguments that the job has.
func (workflowForm) read(f *form, saved store.Doc) (store.Doc, error) {
	var params workflow.Params
	if err := saved.Decode(&params); err != nil {
		return "", err
	}
	params.Steps = f.steps()
	return store.NewDoc(params)
}
