//! Turns OTLP from any agent framework into Hopscope's spans.
