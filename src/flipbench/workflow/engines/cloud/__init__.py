"""The AWS engine: Step Functions for order, EC2 and SSM for clients, S3 for bundles, DynamoDB for state."""
