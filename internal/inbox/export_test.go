package inbox

// Handle lets a test try a batch again without a consumer's waits.
var Handle = (*Service).handle

// Outcome is what Handle reports.
type Outcome = outcome
